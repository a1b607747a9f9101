package org.skinedge;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.json.JSONArray;
import org.json.JSONException;
import org.json.JSONObject;

/** Runs a bundle's check images, to catch a device that decodes or computes differently. */
public final class SelfCheck {
  private SelfCheck() {}

  /** The names of the images on which this device disagrees with the exporting machine. */
  public static List<String> disagreements(Classifier classifier, Decoder decoder)
      throws IOException {
    List<String> names = new ArrayList<>();
    try {
      JSONObject checks = classifier.bundle.readJson("checks.json");
      JSONArray images = checks.getJSONArray("images");
      for (int index = 0; index < images.length(); index++) {
        JSONObject expected = images.getJSONObject(index);
        String name = expected.getString("file");
        byte[] input = classifier.input(classifier.bundle.read(name), decoder);
        boolean agrees = true;
        for (Map.Entry<String, float[]> output : classifier.run(input).entrySet()) {
          double distance = distance(output.getValue(), expected.getJSONArray(output.getKey()));
          agrees &= distance <= checks.getDouble("tolerance");
        }
        if (!agrees) {
          names.add(name);
        }
      }
    } catch (JSONException error) {
      throw new IOException("checks.json is damaged. Export the bundle again.", error);
    }
    return names;
  }

  /** Relative to the expected length where that is above 1, as unfamiliarity has no fixed scale. */
  private static double distance(float[] found, JSONArray expected) throws JSONException {
    double squares = 0;
    double expectedSquares = 0;
    for (int index = 0; index < found.length; index++) {
      squares += Math.pow(found[index] - expected.getDouble(index), 2);
      expectedSquares += Math.pow(expected.getDouble(index), 2);
    }
    return Math.sqrt(squares / Math.max(1, expectedSquares));
  }
}
