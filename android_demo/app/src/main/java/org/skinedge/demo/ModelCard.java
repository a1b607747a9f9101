package org.skinedge.demo;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import org.json.JSONArray;
import org.json.JSONException;
import org.json.JSONObject;
import org.skinedge.Source;

/** The facts in a bundle's manifest, and the FP32 model's test scores where it has them. */
final class ModelCard {
  private static final String SCORES = "scores.json";

  /** A share with its 95% interval. */
  static final class Estimate {
    final double value;
    final double low;
    final double high;

    private Estimate(JSONObject figure) throws JSONException {
      value = figure.getDouble("value");
      low = figure.getDouble("low");
      high = figure.getDouble("high");
    }

    /** Null for a figure that was not measured. */
    static Estimate in(JSONObject scores, String key) throws JSONException {
      return scores.isNull(key) ? null : new Estimate(scores.getJSONObject(key));
    }
  }

  /** A class that the test set has images of. */
  static final class ClassScore {
    final String name;
    final Boolean malignant;
    final int images;
    final Estimate sensitivity;

    private ClassScore(JSONObject row, JSONObject scores) throws JSONException {
      name = row.getString(row.getString("name").isEmpty() ? "code" : "name");
      malignant = row.isNull("malignant") ? null : Boolean.valueOf(row.getBoolean("malignant"));
      images = scores.getInt("images");
      sensitivity = Estimate.in(scores, "sensitivity");
    }
  }

  final String precision;
  final int inputSize;
  final int classCount;
  final double flagThreshold; // NaN for none
  final boolean refusesUnfamiliar;
  final int testImages; // 0 in a bundle without scores
  final int testLesions;
  final Estimate accuracy;
  final Estimate balancedAccuracy;
  final Estimate flagSensitivity;
  final Estimate flagSpecificity;
  final List<ClassScore> classScores = new ArrayList<>();

  ModelCard(Source bundle) throws IOException, JSONException {
    JSONObject manifest = read(bundle, "manifest.json");
    JSONArray classes = manifest.getJSONArray("classes");
    JSONObject flag = manifest.optJSONObject("flag");
    precision = manifest.getString("precision").toUpperCase(Locale.ROOT);
    inputSize = manifest.getInt("input_size");
    classCount = classes.length();
    flagThreshold = flag == null ? Double.NaN : flag.getDouble("threshold");
    refusesUnfamiliar = !manifest.isNull("unfamiliarity_limit");

    boolean measured = manifest.getJSONObject("files").has(SCORES);
    JSONObject scores = measured ? read(bundle, SCORES) : new JSONObject();
    testImages = scores.optInt("images");
    testLesions = scores.optInt("lesions");
    accuracy = Estimate.in(scores, "accuracy");
    balancedAccuracy = Estimate.in(scores, "balanced_accuracy");
    flagSensitivity = Estimate.in(scores, "flag_sensitivity");
    flagSpecificity = Estimate.in(scores, "flag_specificity");
    for (int index = 0; measured && index < classCount; index++) {
      JSONObject row = classes.getJSONObject(index);
      JSONObject own = scores.getJSONObject("classes").optJSONObject(row.getString("code"));
      if (own != null) {
        classScores.add(new ClassScore(row, own));
      }
    }
  }

  private static JSONObject read(Source bundle, String name) throws IOException, JSONException {
    return new JSONObject(new String(bundle.read(name), StandardCharsets.UTF_8));
  }
}
