package org.skinedge;

import java.util.ArrayList;
import java.util.List;
import org.json.JSONArray;
import org.json.JSONException;
import org.json.JSONObject;

/** A row of the class table. */
final class LesionClass {
  final String code;
  final String name;
  final Boolean malignant; // null where it is unknown

  private LesionClass(JSONObject row) throws JSONException {
    code = row.getString("code");
    name = row.getString("name").isEmpty() ? code : row.getString("name");
    malignant = row.isNull("malignant") ? null : Boolean.valueOf(row.getBoolean("malignant"));
  }

  /** The table in a manifest, in the order of the model's probabilities. */
  static List<LesionClass> tableOf(JSONObject document) throws JSONException {
    JSONArray rows = document.getJSONArray("classes");
    List<LesionClass> table = new ArrayList<>();
    for (int index = 0; index < rows.length(); index++) {
      table.add(new LesionClass(rows.getJSONObject(index)));
    }
    return table;
  }

  static boolean countsTowardsFlag(Boolean malignant) {
    return !Boolean.FALSE.equals(malignant);
  }
}
