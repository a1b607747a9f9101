package org.skinedge.demo;

import static java.util.stream.Collectors.joining;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertTrue;
import static org.robolectric.Shadows.shadowOf;

import android.app.Activity;
import android.content.Intent;
import android.graphics.Bitmap;
import android.graphics.Canvas;
import android.graphics.Rect;
import android.net.Uri;
import android.os.Looper;
import android.view.MotionEvent;
import android.view.View;
import android.view.ViewGroup;
import android.widget.TextView;
import java.io.File;
import java.io.FileOutputStream;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.time.Duration;
import java.util.concurrent.CountDownLatch;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.json.JSONObject;
import org.junit.runner.RunWith;
import org.robolectric.Robolectric;
import org.robolectric.RobolectricTestRunner;
import org.robolectric.RuntimeEnvironment;
import org.robolectric.android.controller.ActivityController;
import org.robolectric.annotation.Config;
import org.robolectric.annotation.GraphicsMode;
import org.skinedge.Score;
import org.skinedge.Source;

/** A user's hands and eyes. The files, and Python's answers for them, come from pytest. */
@RunWith(RobolectricTestRunner.class)
@GraphicsMode(GraphicsMode.Mode.NATIVE)
@Config(sdk = {26, 37}, qualifiers = Phone.SMALL)
public abstract class Phone {
  static final String SMALL = "w360dp-h640dp-port-notnight-xhdpi";
  static final File FILES = new File(System.getProperty("journey.files"));
  static final File OUT = new File(System.getProperty("journey.out"));

  Activity screen;
  private ActivityController<? extends Activity> controller;

  static DemoApp app() {
    return (DemoApp) RuntimeEnvironment.getApplication();
  }

  /** In place of the bundle in the APK. */
  static void install(String bundle) {
    app().bundle = Source.folder(new File(FILES, bundle));
  }

  void launch(Class<? extends Activity> type) throws Exception {
    launch(new Intent(app(), type));
  }

  void launch(Intent intent) throws Exception {
    Class<?> type = Class.forName(intent.getComponent().getClassName());
    controller = Robolectric.buildActivity(type.asSubclass(Activity.class), intent).setup();
    screen = controller.get();
    settle();
  }

  /** Taps a button of the first screen, and goes to the page that it opens. */
  void visit(int button) throws Exception {
    launch(MainActivity.class);
    tap(button);
    launch(shadowOf(screen).getNextStartedActivity());
  }

  void turn(String qualifiers) throws Exception {
    RuntimeEnvironment.setQualifiers(qualifiers);
    screen = controller.recreate().get();
    settle();
  }

  /** Waits until the worker has nothing left to do, and the screen shows it. */
  static void settle() throws Exception {
    do {
      app().worker.submit(() -> {}).get();
      shadowOf(Looper.getMainLooper()).idleFor(Duration.ofMillis(50));
    } while (app().photo.isBusy() || app().model.isBusy() || app().benchmark.isBusy());
  }

  /** Makes the worker slow: it starts nothing until the latch is counted down. */
  static CountDownLatch holdWorker() {
    CountDownLatch latch = new CountDownLatch(1);
    app().worker.submit(() -> { latch.await(); return null; });
    return latch;
  }

  void tap(int button) {
    View view = screen.findViewById(button);
    assertTrue(view.isShown() && view.isEnabled() && view.performClick());
  }

  /** Taps a button that opens another app, and returns what was asked of that app. */
  Intent ask(int button) {
    tap(button);
    return shadowOf(screen).getNextStartedActivityForResult().intent;
  }

  void answer(Intent asked, int outcome, Uri chosen) {
    shadowOf(screen).receiveResult(asked, outcome, chosen == null ? null : new Intent().setData(chosen));
  }

  void chooseWithoutWaiting(int button, String file) {
    answer(ask(button), Activity.RESULT_OK, Uri.fromFile(new File(FILES, file)));
  }

  void choose(int button, String file) throws Exception {
    chooseWithoutWaiting(button, file);
    settle();
  }

  /** One event for fingers at x, y, x, y and so on, in the view's pixels. */
  void touch(int id, int action, float... places) {
    int count = places.length / 2;
    MotionEvent.PointerProperties[] fingers = new MotionEvent.PointerProperties[count];
    MotionEvent.PointerCoords[] points = new MotionEvent.PointerCoords[count];
    for (int index = 0; index < count; index++) {
      fingers[index] = new MotionEvent.PointerProperties();
      fingers[index].id = index;
      points[index] = new MotionEvent.PointerCoords();
      points[index].x = places[2 * index];
      points[index].y = places[2 * index + 1];
    }
    screen
        .findViewById(id)
        .dispatchTouchEvent(MotionEvent.obtain(0, 0, action, count, fingers, points, 0, 0, 1, 1, 0, 0, 0, 0));
  }

  void slideTo(float share) {
    float x = share * screen.findViewById(R.id.frame_size).getWidth();
    touch(R.id.frame_size, MotionEvent.ACTION_DOWN, x, 10);
    touch(R.id.frame_size, MotionEvent.ACTION_UP, x, 10);
  }

  /** All the views of the page, on screen or scrolled off it. */
  Stream<View> shownViews() {
    return family(screen.getWindow().getDecorView()).filter(View::isShown);
  }

  private static Stream<View> family(View view) {
    if (!(view instanceof ViewGroup group)) {
      return Stream.of(view);
    }
    Stream<View> children = IntStream.range(0, group.getChildCount()).mapToObj(group::getChildAt);
    return Stream.concat(Stream.of(view), children.flatMap(Phone::family));
  }

  Stream<TextView> shownTexts() {
    return shownViews().filter(TextView.class::isInstance).map(TextView.class::cast);
  }

  String words() {
    return shownTexts().map(view -> view.getText() + "\n").collect(joining()).replace('\u00A0', ' ');
  }

  void assertSays(String wanted) {
    assertTrue(wanted + " is not in:\n" + words(), words().contains(wanted));
  }

  void assertDoesNotSay(String unwanted) {
    assertFalse(unwanted + " is in:\n" + words(), words().contains(unwanted));
  }

  void assertNoResult() {
    assertFalse(words(), screen.findViewById(R.id.card).isShown());
  }

  void assertWhollyOnScreen(int id) {
    View view = screen.findViewById(id);
    Rect visible = new Rect();
    String name = app().getResources().getResourceEntryName(id) + " at " + RuntimeEnvironment.getQualifiers();
    assertTrue(name, view.isShown() && view.getGlobalVisibleRect(visible));
    assertEquals(name, view.getHeight(), visible.height());
  }

  /** Compares logarithms, which show a change in the pixels even where the model is sure. */
  void assertAnswersAsPython(String key, double tolerance) throws Exception {
    JSONObject expected = new JSONObject(read(new File(FILES, "answers.json"))).getJSONObject(key);
    assertSays("\n" + expected.getString("outcome") + "\n");
    for (Score score : app().photo.prediction.scores) {
      double wanted = expected.getJSONObject("probabilities").getDouble(score.code);
      assertEquals(key, Math.log(wanted), Math.log(score.probability), tolerance);
    }
  }

  static String read(File file) throws Exception {
    return new String(Files.readAllBytes(file.toPath()), StandardCharsets.UTF_8);
  }

  Bitmap screenshot(String name) throws Exception {
    shadowOf(Looper.getMainLooper()).idleFor(Duration.ofMillis(50));
    View window = screen.getWindow().getDecorView();
    window.jumpDrawablesToCurrentState();
    Bitmap shot = Bitmap.createBitmap(window.getWidth(), window.getHeight(), Bitmap.Config.ARGB_8888);
    window.draw(new Canvas(shot));
    try (OutputStream out = new FileOutputStream(new File(OUT, name + ".png"))) {
      shot.compress(Bitmap.CompressFormat.PNG, 100, out);
    }
    return shot;
  }
}
