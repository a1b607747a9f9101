package org.skinedge;

/** Why a picture cannot be assessed. It explains the model's refusal, and never causes one. */
public enum Reason {
  TOO_DARK,
  OVEREXPOSED,
  BLURRED,
  UNLIKE_TRAINING_IMAGES;

  /** For a model's input that was refused: size x size RGB bytes. */
  static Reason of(byte[] rgb, int size) {
    return UNLIKE_TRAINING_IMAGES;
  }
}
