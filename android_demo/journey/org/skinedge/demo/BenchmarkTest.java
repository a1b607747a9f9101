package org.skinedge.demo;

import static org.junit.Assert.assertArrayEquals;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertTrue;
import static org.robolectric.Shadows.shadowOf;

import android.app.Activity;
import android.content.ContentProvider;
import android.content.ContentValues;
import android.content.Intent;
import android.database.Cursor;
import android.net.Uri;
import android.os.Looper;
import android.os.ParcelFileDescriptor;
import java.io.File;
import java.io.FileNotFoundException;
import java.nio.file.Files;
import org.json.JSONObject;
import org.junit.Test;
import org.robolectric.Robolectric;

/** From a kit to the file that the workstation imports, which pytest then does. */
public class BenchmarkTest extends Phone {
  private static final File SAVED = new File(OUT, "phone.json");

  @Test
  public void kitRunsWithProgressAndIsSavedOverALongerFile() throws Exception {
    visit(R.id.benchmark);
    assertFalse(screen.findViewById(R.id.save).isEnabled());
    chooseWithoutWaiting(R.id.open_kit, "kit.zip");
    assertSays("Timing the model");
    waitFor("Image 25 of");
    screenshot("benchmark-running");
    turn("+land");
    turn("+port");
    assertSays("Done.");
    assertSays("Model, median");
    screenshot("benchmark-done");

    Files.write(SAVED.toPath(), new byte[20_000_000]);
    save();
    assertEquals(read(new File(app().getFilesDir(), "benchmark.json")).length(), SAVED.length());
    assertArrayEquals(new String[0], app().getCacheDir().list());
  }

  @Test
  public void wrongKitsAndCancellingLeaveTheLastResult() throws Exception {
    visit(R.id.benchmark);
    choose(R.id.open_kit, "small-kit.zip");
    File result = new File(app().getFilesDir(), "benchmark.json");
    String last = read(result);

    choose(R.id.open_kit, "melanoma.jpg");
    assertSays("not a whole test kit");
    choose(R.id.open_kit, "other-kit.zip");
    assertSays("another run");
    assertDoesNotSay("Done");

    chooseWithoutWaiting(R.id.open_kit, "kit.zip");
    waitFor("Image 1 of");
    tap(R.id.cancel);
    settle();
    assertSays("was cancelled");
    assertEquals(last, read(result));
    assertTrue(screen.findViewById(R.id.save).isEnabled());
    assertArrayEquals(new String[0], app().getCacheDir().list());

    app().benchmark = new BenchmarkState(app()); // as after Android has ended the process
    launch(BenchmarkActivity.class);
    assertSays("Images\n3\n");
  }

  @Test
  public void kitPushedByAdbIsRunAndRemoved() throws Exception {
    File folder = app().getExternalFilesDir(null);
    Files.copy(new File(FILES, "small-kit.zip").toPath(), new File(folder, "kit.zip").toPath());
    launch(new Intent(app(), BenchmarkActivity.class).putExtra("run_pushed_kit", true));
    assertEquals("done", read(new File(folder, "status")));
    assertEquals("android-int8", new JSONObject(read(new File(folder, "result.json"))).get("bundle"));
    assertFalse(new File(folder, "kit.zip").exists());
  }

  /** Lets the screen hear one report at a time, so that it cannot skip the one that is wanted. */
  private void waitFor(String progress) throws Exception {
    while (app().benchmark.isBusy() && !words().contains(progress)) {
      Thread.sleep(1);
      shadowOf(Looper.getMainLooper()).runOneTask();
    }
    assertSays(progress);
  }

  private void save() throws Exception {
    Robolectric.setupContentProvider(Documents.class, "documents");
    answer(ask(R.id.save), Activity.RESULT_OK, Uri.parse("content://documents/phone.json"));
    settle();
    assertSays("Saved.");
  }

  /** Opens a file in the mode that it is given, as Android's own provider of documents does. */
  public static final class Documents extends ContentProvider {
    @Override
    public ParcelFileDescriptor openFile(Uri uri, String mode) throws FileNotFoundException {
      return ParcelFileDescriptor.open(SAVED, ParcelFileDescriptor.parseMode(mode));
    }

    @Override public boolean onCreate() { return true; }
    @Override public String getType(Uri uri) { return null; }
    @Override public Uri insert(Uri uri, ContentValues values) { return null; }
    @Override public int delete(Uri uri, String where, String[] values) { return 0; }
    @Override public int update(Uri uri, ContentValues row, String where, String[] values) { return 0; }
    @Override public Cursor query(Uri uri, String[] columns, String where, String[] values, String order) { return null; }
  }
}
