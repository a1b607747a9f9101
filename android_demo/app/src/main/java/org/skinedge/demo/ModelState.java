package org.skinedge.demo;

import java.io.IOException;
import java.util.StringJoiner;
import org.skinedge.Classifier;
import org.skinedge.SelfCheck;

/** What the bundle says of its model, and whether this phone gives the answers that it expects. */
final class ModelState extends ScreenState {
  ModelCard card; // null until the model has loaded
  String selfCheckFault = "";
  String marks = ""; // how its training limits what its answers and scores mean

  ModelState(DemoApp app) {
    super(app);
  }

  void loadOnce() {
    if (card == null && !isBusy() && !failed) {
      check();
    }
  }

  void check() {
    start(
        () -> {
          Classifier classifier = app.classifier();
          ModelCard read = new ModelCard(app.bundle);
          String fault = selfCheck(classifier);
          return () -> {
            card = read;
            selfCheckFault = fault;
            marks = marksOf(classifier);
          };
        });
  }

  /** Why no result of this app can be relied on, or nothing. */
  String fault() {
    return failed ? app.getString(R.string.no_model, message) : selfCheckFault;
  }

  private String selfCheck(Classifier classifier) {
    try {
      int count = SelfCheck.disagreements(classifier, Photos.decoder(Frame.WHOLE)).size();
      return count == 0 ? "" : app.getString(R.string.phone_disagrees, count);
    } catch (IOException error) {
      return app.getString(R.string.phone_unchecked, error.getMessage());
    }
  }

  private String marksOf(Classifier classifier) {
    StringJoiner lines = new StringJoiner("\n");
    if (classifier.isSynthetic()) {
      lines.add(app.getString(R.string.synthetic_model));
    }
    if (classifier.isLeaky()) {
      lines.add(app.getString(R.string.leaky_model));
    }
    return lines.toString();
  }
}
