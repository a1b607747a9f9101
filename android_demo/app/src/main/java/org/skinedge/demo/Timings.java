package org.skinedge.demo;

import java.util.Arrays;
import org.json.JSONArray;
import org.json.JSONException;
import org.json.JSONObject;

/** The figures of a benchmark's result that the phone shows. Times are in milliseconds. */
final class Timings {
  final int images;
  final double modelMedian;
  final double model95th;
  final double fileToAnswerMedian;
  final double load;
  final double peakMegabytes; // NaN where the system does not say

  Timings(String result) throws JSONException {
    JSONObject timings = new JSONObject(result).getJSONObject("timings");
    JSONArray model = timings.getJSONArray("model_ms");
    JSONArray fileToAnswer = timings.getJSONArray("file_to_answer_ms");
    images = fileToAnswer.length();
    modelMedian = quantile(model, 0.5);
    model95th = quantile(model, 0.95);
    fileToAnswerMedian = quantile(fileToAnswer, 0.5);
    load = timings.getDouble("load_ms");
    peakMegabytes = timings.optDouble("peak_memory_mb");
  }

  /** Interpolated, as in the workstation's table. */
  private static double quantile(JSONArray times, double share) throws JSONException {
    double[] sorted = new double[times.length()];
    for (int index = 0; index < sorted.length; index++) {
      sorted[index] = times.getDouble(index);
    }
    Arrays.sort(sorted);
    double rank = share * (sorted.length - 1);
    double below = sorted[(int) rank];
    return below + (rank - (int) rank) * (sorted[(int) Math.ceil(rank)] - below);
  }
}
