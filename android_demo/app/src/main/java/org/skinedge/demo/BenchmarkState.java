package org.skinedge.demo;

import android.net.Uri;
import android.os.Build;
import java.io.File;
import java.io.FileNotFoundException;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.StandardCopyOption;
import org.skinedge.KitBenchmark;

/** A benchmark's progress and its last result, which only a finished benchmark replaces. */
final class BenchmarkState extends ScreenState {
  private static final int IMAGES_BETWEEN_REPORTS = 25;

  /** How far one benchmark has come. The total is 0 while the model alone is timed. */
  static final class Progress {
    int done;
    int total;
  }

  Timings timings; // of the last result, or null
  private Progress progress;
  // Kept as a file, in case Android ends the process while the file picker is in front.
  private final File result;

  BenchmarkState(DemoApp app) {
    super(app);
    result = new File(app.getFilesDir(), "benchmark.json");
    pickedKit().delete(); // left behind if the process was killed during a run
  }

  /** Null unless a benchmark is running. */
  Progress progress() {
    return isBusy() ? progress : null;
  }

  /** Not a job of its own, which a kit or a save that is already on its way would replace. */
  void loadLastResult() {
    if (timings == null && result.isFile()) {
      app.worker.submit(
          () -> {
            byte[] json = Files.readAllBytes(result.toPath());
            Timings last = new Timings(new String(json, StandardCharsets.UTF_8));
            post(() -> timings = timings == null ? last : timings);
            return null;
          });
    }
  }

  void runPicked(Uri uri) {
    Progress own = progress = new Progress();
    start(
        () -> {
          File kit = pickedKit();
          try (InputStream in = Photos.open(app, uri)) {
            Files.copy(in, kit.toPath(), StandardCopyOption.REPLACE_EXISTING);
            return kept(measure(kit, own, (done, total) -> {}), R.string.benchmark_done);
          } finally {
            kit.delete();
          }
        });
  }

  /** The other half of {@code skinedge bench --adb}, which pushes the kit and polls the files. */
  void runPushed() {
    Progress own = progress = new Progress();
    start(
        () -> {
          File folder = app.getExternalFilesDir(null);
          File kit = new File(folder, "kit.zip");
          File status = new File(folder, "status");
          try {
            String json = measure(kit, own, (done, total) -> write(status, done + " of " + total));
            write(new File(folder, "result.json"), json);
            write(status, "done");
            return kept(json, R.string.benchmark_sent);
          } catch (Exception | OutOfMemoryError | LinkageError error) {
            write(status, "failed: " + error.getMessage());
            throw error;
          } finally {
            kit.delete();
          }
        });
  }

  void cancel() {
    stop();
    say(R.string.benchmark_cancelled);
  }

  void save(Uri uri) {
    progress = null;
    start(
        () -> {
          byte[] json = Files.readAllBytes(result.toPath());
          // From Android 10, plain "w" leaves the tail of a longer file in place.
          try (OutputStream out = app.getContentResolver().openOutputStream(uri, "wt")) {
            if (out == null) {
              throw new FileNotFoundException();
            }
            out.write(json);
          } catch (IOException | SecurityException error) {
            throw new IOException(app.getString(R.string.not_saved), error);
          }
          return () -> say(R.string.saved);
        });
  }

  private File pickedKit() {
    return new File(app.getCacheDir(), "kit.zip");
  }

  private String measure(File kit, Progress own, KitBenchmark.Progress listener)
      throws IOException {
    return new KitBenchmark(app.classifier(), Photos.decoder(Frame.WHOLE))
        .run(
            kit,
            Build.MANUFACTURER + " " + Build.MODEL,
            "Android " + Build.VERSION.RELEASE,
            (done, total) -> {
              if (done == 1 || done % IMAGES_BETWEEN_REPORTS == 0) {
                post(
                    () -> {
                      own.done = done;
                      own.total = total;
                    });
                listener.report(done, total);
              }
            });
  }

  /** The change that makes {@code json} the last result, unless it is cancelled first. */
  private Runnable kept(String json, int announcement) throws Exception {
    Timings measured = new Timings(json);
    File draft = new File(result + ".new");
    write(draft, json);
    return () -> {
      if (draft.renameTo(result)) {
        timings = measured;
        say(announcement);
      } else {
        fail(app.getString(R.string.not_kept));
      }
    };
  }

  private static void write(File file, String text) throws IOException {
    try (OutputStream out = new FileOutputStream(file)) {
      out.write(text.getBytes(StandardCharsets.UTF_8));
    }
  }
}
