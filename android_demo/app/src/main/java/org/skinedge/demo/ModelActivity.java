package org.skinedge.demo;

import android.os.Bundle;
import android.view.View;
import android.widget.ImageView;
import org.skinedge.demo.ModelCard.ClassScore;
import org.skinedge.demo.ModelCard.Estimate;

/** The model's measured scores, its facts, and this phone's self-check. */
public final class ModelActivity extends Screen {
  @Override
  protected void onCreate(Bundle saved) {
    super.onCreate(saved);
    setPage(R.layout.model);
    onClick(R.id.check_again, state()::check);
    state().loadOnce();
  }

  @Override
  ModelState state() {
    return app().model;
  }

  @Override
  void draw() {
    ModelCard card = state().card;
    setText(R.id.warning, state().marks);
    show(R.id.about, card != null);
    if (card != null) {
      drawSelfCheck();
      drawScores(card);
      drawFacts(card);
    }
  }

  private void drawSelfCheck() {
    boolean passed = state().selfCheckFault.isEmpty();
    String outcome = passed ? getString(R.string.phone_agrees) : state().selfCheckFault;
    setText(R.id.self_check, state().isBusy() ? getString(R.string.checking) : outcome);
    ImageView icon = findViewById(R.id.self_check_icon);
    icon.setImageResource(passed ? R.drawable.ic_passed : R.drawable.ic_warning);
    icon.setColorFilter(getColor(passed ? R.color.accent : R.color.danger));
  }

  private void drawScores(ModelCard card) {
    boolean measured = card.testImages > 0;
    String source = getString(R.string.scores_source, card.testImages, card.testLesions);
    setText(R.id.scores_source, measured ? source : getString(R.string.no_scores));
    show(R.id.by_class, measured);
    int[] names = {
      R.string.flag_sensitivity, R.string.flag_specificity,
      R.string.accuracy, R.string.balanced_accuracy
    };
    Estimate[] figures = {
      card.flagSensitivity, card.flagSpecificity, card.accuracy, card.balancedAccuracy
    };
    int rows = 0;
    for (int index = 0; index < names.length; index++) {
      Estimate figure = figures[index];
      if (figure != null) {
        View row = setFact(R.id.figures, rows++, names[index], percent(figure.value));
        setText(row.findViewById(R.id.detail), interval(figure));
      }
    }
    rows = 0;
    for (ClassScore each : card.classScores) {
      View row = setClassBar(R.id.scores, rows++, each.name, each.malignant, each.sensitivity.value);
      String detail = getString(R.string.class_detail, interval(each.sensitivity), each.images);
      setText(row.findViewById(R.id.detail), detail);
    }
  }

  private void drawFacts(ModelCard card) {
    boolean flags = !Double.isNaN(card.flagThreshold);
    String threshold = flags ? percent(card.flagThreshold) : getString(R.string.none);
    String refuses = getString(card.refusesUnfamiliar ? R.string.yes : R.string.no);
    setFact(R.id.facts, 0, R.string.precision, card.precision);
    setFact(R.id.facts, 1, R.string.input_size, getString(R.string.square, card.inputSize));
    setFact(R.id.facts, 2, R.string.classes, getString(R.string.count, card.classCount));
    setFact(R.id.facts, 3, R.string.threshold, threshold);
    setFact(R.id.facts, 4, R.string.refuses_unfamiliar, refuses);
  }

  private String interval(Estimate figure) {
    return getString(R.string.interval, percent(figure.low), percent(figure.high));
  }
}
