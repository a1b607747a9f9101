package org.skinedge.demo;

import android.os.Handler;
import android.os.Looper;
import java.util.concurrent.Future;

/** What a screen shows, and the one job that will change it. Only the main thread touches it. */
abstract class ScreenState {
  /** Runs off the main thread, and returns the change to make on it. */
  interface Work {
    Runnable run() throws Exception;
  }

  final DemoApp app;
  String message = "";
  boolean failed;
  private final Handler mainThread = new Handler(Looper.getMainLooper());
  private Work current;
  private Future<?> job;

  ScreenState(DemoApp app) {
    this.app = app;
  }

  final boolean isBusy() {
    return current != null;
  }

  final void say(int text) {
    tell(app.getString(text), false);
  }

  void fail(String reason) {
    tell(reason, true);
  }

  /** Replaces any earlier work, whose late answer would otherwise pass for that of this one. */
  final void start(Work work) {
    stop();
    current = work;
    job = app.worker.submit(() -> finish(work, outcomeOf(work)));
    tell("", false);
  }

  final void stop() {
    if (isBusy()) {
      job.cancel(true);
      current = null;
    }
  }

  final void post(Runnable change) {
    mainThread.post(
        () -> {
          change.run();
          app.redraw.run();
        });
  }

  private void finish(Work work, Runnable change) {
    post(
        () -> {
          if (current == work) {
            current = null;
            change.run();
          }
        });
  }

  private Runnable outcomeOf(Work work) {
    try {
      return work.run();
    } catch (OutOfMemoryError error) {
      return () -> fail(app.getString(R.string.out_of_memory));
    } catch (Exception | LinkageError error) {
      return () -> fail(error.getMessage() == null ? error.toString() : error.getMessage());
    }
  }

  private void tell(String text, boolean isFailure) {
    message = text;
    failed = isFailure;
    app.redraw.run();
  }
}
