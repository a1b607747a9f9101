package org.skinedge.demo;

import java.io.File;
import org.json.JSONObject;
import org.junit.Test;

/** The page about the model, and the warnings that come before a result. */
public class ModelTest extends Phone {
  @Test
  public void pageShowsTheSelfCheckAndTheMeasuredScores() throws Exception {
    visit(R.id.model);
    tap(R.id.check_again);
    settle();
    assertSays("Passed.");
    JSONObject scores = new JSONObject(read(new File(FILES, "fp32/scores.json")));
    double accuracy = scores.getJSONObject("accuracy").getDouble("value");
    assertSays(String.format("FP32 model’s, on %,d test images", scores.getInt("images")));
    assertSays(String.format("%.1f%%\nBalanced accuracy", 100 * accuracy));
    assertSays("Melanoma  ▲ malignant");
    assertSays("Malignant images flagged");
    assertSays("Precision\nINT8");
    assertDoesNotSay("leaky");
  }

  @Test
  public void bundleOfFormat1WorksAndSaysThatItHasNoScores() throws Exception {
    install("format-1");
    launch(MainActivity.class);
    choose(R.id.pick, "melanoma.jpg");
    assertAnswersAsPython("format-1/melanoma.jpg", 0.1);
    visit(R.id.model);
    assertSays("Passed.");
    assertSays("This bundle holds no scores");
    assertDoesNotSay("Accuracy");
  }

  @Test
  public void leakySplitAndFailedSelfCheckAreShownOnBothScreens() throws Exception {
    install("suspect");
    launch(MainActivity.class);
    choose(R.id.pick, "naevus.jpg");
    assertSays("split is leaky");
    assertSays("for 1 of the check images. Do not rely");
    screenshot("suspect");
    visit(R.id.model);
    assertSays("split is leaky");
    assertSays("Do not rely");
    assertDoesNotSay("Passed.");
  }
}
