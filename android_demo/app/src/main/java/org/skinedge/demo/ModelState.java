package org.skinedge.demo;

import java.io.IOException;
import java.util.StringJoiner;
import org.skinedge.Classifier;
import org.skinedge.SelfCheck;

/** What the bundle says of its model, and whether this phone gives the answers that it expects. */
final class ModelState extends ScreenState {
  ModelCard card; // null until the model has loaded
  String selfCheckFault = "";
  private String marks = "";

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
            String synthetic = app.getString(R.string.synthetic_model);
            String leaky = app.getString(R.string.leaky_model);
            marks =
                lines(classifier.isSynthetic() ? synthetic : "", classifier.isLeaky() ? leaky : "");
          };
        });
  }

  /** How the model's training limits what its answers and scores mean. */
  String marks() {
    return marks;
  }

  /** All that must be read before a result. */
  String warnings() {
    return failed ? app.getString(R.string.no_model, message) : lines(selfCheckFault, marks);
  }

  private String selfCheck(Classifier classifier) {
    try {
      int count = SelfCheck.disagreements(classifier, Photos.decoder(Frame.WHOLE)).size();
      return count == 0 ? "" : app.getString(R.string.phone_disagrees, count);
    } catch (IOException error) {
      return app.getString(R.string.phone_unchecked, error.getMessage());
    }
  }

  private static String lines(String... texts) {
    StringJoiner lines = new StringJoiner("\n");
    for (String text : texts) {
      if (!text.isEmpty()) {
        lines.add(text);
      }
    }
    return lines.toString();
  }
}
