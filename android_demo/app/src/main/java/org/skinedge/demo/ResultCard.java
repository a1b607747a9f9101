package org.skinedge.demo;

import android.content.Context;
import android.content.res.ColorStateList;
import android.util.AttributeSet;
import android.widget.ImageView;
import android.widget.LinearLayout;
import android.widget.TextView;
import org.skinedge.Flag;
import org.skinedge.Prediction;
import org.skinedge.Reason;

/** The answer at a glance. Each outcome has its own words, colour and icon. */
public final class ResultCard extends LinearLayout {
  /** None is green or bears a tick, as no answer here means that a lesion is safe. */
  private enum Outcome {
    FLAGGED(R.string.flagged, R.drawable.ic_flag, R.color.flagged, R.color.on_flagged),
    NOT_FLAGGED(R.string.not_flagged, R.drawable.ic_below, R.color.calm, R.color.on_calm),
    CANNOT_ASSESS(R.string.cannot_assess, R.drawable.ic_unknown, R.color.doubt, R.color.on_doubt),
    NO_FLAG(R.string.no_flag, R.drawable.ic_info, R.color.card, R.color.text);

    final int title;
    final int icon;
    final int fill;
    final int ink;

    Outcome(int title, int icon, int fill, int ink) {
      this.title = title;
      this.icon = icon;
      this.fill = fill;
      this.ink = ink;
    }
  }

  public ResultCard(Context context, AttributeSet attributes) {
    super(context, attributes);
  }

  void show(Prediction prediction) {
    Flag flag = prediction.flag.orElse(null);
    if (!prediction.assessable) {
      show(Outcome.CANNOT_ASSESS, text(wordsFor(prediction.reason.get())), R.string.as_flagged);
    } else if (flag == null) {
      show(Outcome.NO_FLAG, text(R.string.no_threshold), R.string.no_reassurance);
    } else {
      Outcome outcome = flag.raised ? Outcome.FLAGGED : Outcome.NOT_FLAGGED;
      String sum = text(R.string.malignant_sum, 100 * flag.malignantProbability, 100 * flag.threshold);
      show(outcome, sum, flag.raised ? R.string.no_diagnosis : R.string.no_reassurance);
      Bar meter = findViewById(R.id.meter);
      meter.setVisibility(VISIBLE);
      meter.show(flag.malignantProbability, flag.threshold, getContext().getColor(outcome.ink));
    }
  }

  private void show(Outcome outcome, String finding, int advice) {
    int ink = getContext().getColor(outcome.ink);
    setBackgroundTintList(ColorStateList.valueOf(getContext().getColor(outcome.fill)));
    ImageView icon = findViewById(R.id.outcome_icon);
    icon.setImageResource(outcome.icon);
    icon.setColorFilter(ink);
    write(R.id.outcome, text(outcome.title), ink);
    write(R.id.finding, finding, ink);
    write(R.id.advice, text(advice), ink);
    findViewById(R.id.meter).setVisibility(GONE);
  }

  private void write(int id, String words, int ink) {
    TextView view = findViewById(id);
    Screen.setText(view, words);
    view.setTextColor(ink);
  }

  private static int wordsFor(Reason reason) {
    switch (reason) {
      case TOO_DARK:
        return R.string.too_dark;
      case OVEREXPOSED:
        return R.string.overexposed;
      case BLURRED:
        return R.string.blurred;
      default:
        return R.string.unfamiliar;
    }
  }

  private String text(int words, Object... values) {
    return getContext().getString(words, values);
  }
}
