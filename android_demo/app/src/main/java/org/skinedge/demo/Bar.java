package org.skinedge.demo;

import android.content.Context;
import android.graphics.Canvas;
import android.graphics.Paint;
import android.util.AttributeSet;
import android.view.View;

/** A share as a bar, with a tick at a threshold. The text beside it speaks to screen readers. */
public final class Bar extends View {
  private static final int TRACK_ALPHA = 50;

  private final Paint paint = new Paint(Paint.ANTI_ALIAS_FLAG);
  private float share;
  private float tick = Float.NaN;
  private int colour;

  public Bar(Context context, AttributeSet attributes) {
    super(context, attributes);
    setImportantForAccessibility(IMPORTANT_FOR_ACCESSIBILITY_NO);
  }

  /** {@code tick} is NaN for none. */
  void show(double share, double tick, int colour) {
    this.share = (float) share;
    this.tick = (float) tick;
    this.colour = colour;
    invalidate();
  }

  @Override
  protected void onDraw(Canvas canvas) {
    float width = getWidth();
    float radius = getHeight() / 4f;
    paint.setColor(colour);
    paint.setAlpha(TRACK_ALPHA);
    canvas.drawRoundRect(0, radius, width, 3 * radius, radius, radius, paint);
    paint.setColor(colour);
    canvas.drawRoundRect(0, radius, share * width, 3 * radius, radius, radius, paint);
    if (!Float.isNaN(tick)) {
      float left = tick * (width - radius);
      canvas.drawRoundRect(left, 0, left + radius, getHeight(), radius, radius, paint);
    }
  }
}
