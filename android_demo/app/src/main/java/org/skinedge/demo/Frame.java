package org.skinedge.demo;

import android.graphics.RectF;
import org.skinedge.Picture;

/** The part of a photo that is classified, in shares of its width and height. */
final class Frame {
  static final float SMALLEST = 0.2f;
  static final Frame WHOLE = new Frame(1, 0.5f, 0.5f);

  final float size;
  final float centreX;
  final float centreY;

  /** Moved inside the photo where need be. */
  private Frame(float size, float centreX, float centreY) {
    this.size = clamp(size, SMALLEST, 1);
    this.centreX = clamp(centreX, this.size / 2, 1 - this.size / 2);
    this.centreY = clamp(centreY, this.size / 2, 1 - this.size / 2);
  }

  Frame resized(float newSize) {
    return new Frame(newSize, centreX, centreY);
  }

  Frame moved(float right, float down) {
    return new Frame(size, centreX + right, centreY + down);
  }

  RectF within(RectF area) {
    float left = area.left + (centreX - size / 2) * area.width();
    float top = area.top + (centreY - size / 2) * area.height();
    return new RectF(left, top, left + size * area.width(), top + size * area.height());
  }

  Picture cut(Picture photo) {
    RectF part = within(new RectF(0, 0, photo.width, photo.height));
    int width = Math.max(1, Math.round(part.width()));
    int height = Math.max(1, Math.round(part.height()));
    int left = Math.min(Math.round(part.left), photo.width - width);
    int top = Math.min(Math.round(part.top), photo.height - height);
    return photo.crop(left, top, width, height);
  }

  private static float clamp(float value, float least, float most) {
    return Math.max(least, Math.min(value, most));
  }
}
