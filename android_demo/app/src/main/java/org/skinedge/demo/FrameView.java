package org.skinedge.demo;

import android.content.Context;
import android.graphics.Canvas;
import android.graphics.Color;
import android.graphics.Matrix;
import android.graphics.Paint;
import android.graphics.Path;
import android.graphics.PointF;
import android.graphics.RectF;
import android.os.Bundle;
import android.util.AttributeSet;
import android.view.MotionEvent;
import android.view.View;
import android.view.accessibility.AccessibilityNodeInfo;
import android.view.accessibility.AccessibilityNodeInfo.AccessibilityAction;

/** Shows the photo, dimmed outside a frame that one finger drags and two fingers pinch. */
public final class FrameView extends View {
  private static final int SHADE = Color.argb(150, 0, 0, 0);
  private static final float CORNER_DP = 18;
  private static final float STEP = 0.1f; // of a move that a screen reader asks for

  private final Paint smooth = new Paint(Paint.FILTER_BITMAP_FLAG);
  private final Paint line = new Paint(Paint.ANTI_ALIAS_FLAG);
  private final float dp = getResources().getDisplayMetrics().density;
  private final RectF photoArea = new RectF();
  private final PointF lastFocus = new PointF();
  private final PhotoState state;
  private float lastSpan;

  public FrameView(Context context, AttributeSet attributes) {
    super(context, attributes);
    state = DemoApp.of(context).photo;
    line.setStyle(Paint.Style.STROKE);
    line.setStrokeCap(Paint.Cap.ROUND);
    line.setStrokeJoin(Paint.Join.ROUND);
  }

  @Override
  protected void onDraw(Canvas canvas) {
    if (!placePhoto()) {
      return;
    }
    RectF frame = state.frame.within(photoArea);
    canvas.save();
    canvas.clipRect(photoArea);
    canvas.drawColor(Color.WHITE); // which the model too sees through a transparent photo
    canvas.drawBitmap(state.preview, null, photoArea, smooth);
    canvas.clipOutRect(frame);
    canvas.drawColor(SHADE);
    canvas.restore();

    // White on a dark edge shows on pale skin and on a dermatoscope's black rim alike.
    Path corners = cornersOf(frame);
    stroke(SHADE, 6);
    canvas.drawPath(corners, line);
    stroke(Color.WHITE, 1);
    canvas.drawRect(frame, line);
    stroke(Color.WHITE, 4);
    canvas.drawPath(corners, line);
  }

  @Override
  public boolean onTouchEvent(MotionEvent event) {
    if (!placePhoto()) {
      return false;
    }
    int action = event.getActionMasked();
    int lifted = action == MotionEvent.ACTION_POINTER_UP ? event.getActionIndex() : -1;
    RectF fingers = boxAroundFingers(event, lifted);
    float span = (float) Math.hypot(fingers.width(), fingers.height());
    if (action == MotionEvent.ACTION_MOVE) {
      float zoom = lastSpan > 0 && span > 0 ? span / lastSpan : 1;
      float right = (fingers.centerX() - lastFocus.x) / photoArea.width();
      float down = (fingers.centerY() - lastFocus.y) / photoArea.height();
      state.adjust(state.frame.resized(state.frame.size * zoom).moved(right, down));
    } else if (action == MotionEvent.ACTION_UP || action == MotionEvent.ACTION_CANCEL) {
      state.classify();
    }
    lastFocus.set(fingers.centerX(), fingers.centerY());
    lastSpan = span;
    return true;
  }

  @Override
  public void onInitializeAccessibilityNodeInfo(AccessibilityNodeInfo info) {
    super.onInitializeAccessibilityNodeInfo(info);
    offer(info, R.id.move_left, R.string.move_left);
    offer(info, R.id.move_right, R.string.move_right);
    offer(info, R.id.move_up, R.string.move_up);
    offer(info, R.id.move_down, R.string.move_down);
  }

  @Override
  public boolean performAccessibilityAction(int action, Bundle arguments) {
    float right = action == R.id.move_right ? STEP : action == R.id.move_left ? -STEP : 0;
    float down = action == R.id.move_down ? STEP : action == R.id.move_up ? -STEP : 0;
    if (right == 0 && down == 0) {
      return super.performAccessibilityAction(action, arguments);
    }
    state.adjust(state.frame.moved(right, down));
    state.classify();
    return true;
  }

  private void offer(AccessibilityNodeInfo info, int action, int label) {
    info.addAction(new AccessibilityAction(action, getContext().getString(label)));
  }

  /** Fits the photo inside the padding, and says whether there is one. */
  private boolean placePhoto() {
    if (state.preview == null) {
      return false;
    }
    RectF room = new RectF(0, 0, getWidth(), getHeight());
    room.inset(getPaddingLeft(), getPaddingTop());
    photoArea.set(0, 0, state.preview.getWidth(), state.preview.getHeight());
    Matrix fit = new Matrix();
    fit.setRectToRect(photoArea, room, Matrix.ScaleToFit.CENTER);
    fit.mapRect(photoArea);
    return !photoArea.isEmpty();
  }

  private static RectF boxAroundFingers(MotionEvent event, int lifted) {
    int first = lifted == 0 ? 1 : 0;
    RectF box = new RectF();
    box.offsetTo(event.getX(first), event.getY(first));
    for (int finger = first; finger < event.getPointerCount(); finger++) {
      if (finger != lifted) {
        box.union(event.getX(finger), event.getY(finger));
      }
    }
    return box;
  }

  private Path cornersOf(RectF frame) {
    float arm = Math.min(CORNER_DP * dp, Math.min(frame.width(), frame.height()) / 3);
    Path corners = new Path();
    for (float x : new float[] {frame.left, frame.right}) {
      for (float y : new float[] {frame.top, frame.bottom}) {
        corners.moveTo(x + Math.copySign(arm, frame.centerX() - x), y);
        corners.lineTo(x, y);
        corners.lineTo(x, y + Math.copySign(arm, frame.centerY() - y));
      }
    }
    return corners;
  }

  private void stroke(int colour, float widthDp) {
    line.setColor(colour);
    line.setStrokeWidth(widthDp * dp);
  }
}
