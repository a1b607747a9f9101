package org.skinedge;

/** One class and its probability. */
public final class Score {
  public final String code;
  public final String name;

  /** Null where the class table does not say. Such a class counts towards the flag. */
  public final Boolean malignant;

  public final float probability;

  // Carried by each score, so that a flag made from scores alone cannot reassure by mistake.
  final boolean assessable;

  Score(LesionClass lesion, float probability, boolean assessable) {
    this.code = lesion.code;
    this.name = lesion.name;
    this.malignant = lesion.malignant;
    this.probability = probability;
    this.assessable = assessable;
  }
}
