package org.skinedge.demo;

import android.content.Intent;
import android.os.Bundle;
import android.widget.ProgressBar;

/** Open a kit of test images, run it, and save the result for the workstation. */
public final class BenchmarkActivity extends Screen {
  private static final int OPEN = 1;
  private static final int SAVE = 2;

  @Override
  protected void onCreate(Bundle saved) {
    super.onCreate(saved);
    setPage(R.layout.benchmark);
    Intent save = document(Intent.ACTION_CREATE_DOCUMENT, "application/json");
    onClick(R.id.open_kit, () -> ask(document(Intent.ACTION_OPEN_DOCUMENT, "*/*"), OPEN));
    onClick(R.id.save, () -> ask(save.putExtra(Intent.EXTRA_TITLE, "phone.json"), SAVE));
    onClick(R.id.cancel, state()::cancel);
    // adb can push a kit only into a folder that the app has made.
    getExternalFilesDir(null);
    boolean reopened = (getIntent().getFlags() & Intent.FLAG_ACTIVITY_LAUNCHED_FROM_HISTORY) != 0;
    if (saved == null && !reopened && getIntent().getBooleanExtra("run_pushed_kit", false)) {
      state().runPushed();
    }
    state().loadLastResult();
  }

  @Override
  protected void onDestroy() {
    if (isFinishing() && state().progress() != null) {
      state().cancel(); // or photos would wait behind it, with nothing on screen to say why
    }
    super.onDestroy();
  }

  @Override
  BenchmarkState state() {
    return app().benchmark;
  }

  @Override
  void draw() {
    BenchmarkState.Progress progress = state().progress();
    Timings timings = state().timings;
    // With the screen off, Android slows the app and the timings would be wrong.
    findViewById(android.R.id.content).setKeepScreenOn(progress != null);
    findViewById(R.id.open_kit).setEnabled(!state().isBusy());
    findViewById(R.id.save).setEnabled(!state().isBusy() && timings != null);
    show(R.id.running, progress != null);
    show(R.id.last_result, progress == null && timings != null);
    if (progress != null) {
      drawProgress(progress);
    } else if (timings != null) {
      drawTimings(timings);
    }
  }

  private void drawProgress(BenchmarkState.Progress progress) {
    ProgressBar bar = findViewById(R.id.progress_bar);
    bar.setIndeterminate(progress.total == 0);
    bar.setMax(progress.total);
    bar.setProgress(progress.done);
    int stage = progress.total == 0 ? R.string.timing_model : R.string.progress;
    setText(R.id.progress, getString(stage, progress.done, progress.total));
  }

  private void drawTimings(Timings timings) {
    boolean hasMemory = !Double.isNaN(timings.peakMegabytes);
    String memory = getString(hasMemory ? R.string.megabytes : R.string.none, timings.peakMegabytes);
    setFact(R.id.timings, 0, R.string.model_median, duration(timings.modelMedian));
    setFact(R.id.timings, 1, R.string.model_95th, duration(timings.model95th));
    setFact(R.id.timings, 2, R.string.file_to_answer, duration(timings.fileToAnswerMedian));
    setFact(R.id.timings, 3, R.string.load_time, duration(timings.load));
    setFact(R.id.timings, 4, R.string.peak_memory, memory);
    setFact(R.id.timings, 5, R.string.images, getString(R.string.count, timings.images));
  }

  private String duration(double milliseconds) {
    return getString(R.string.milliseconds, milliseconds);
  }

  @Override
  protected void onActivityResult(int request, int outcome, Intent result) {
    if (!choseFile(outcome, result)) {
      state().say(R.string.no_file_chosen);
    } else if (request == OPEN) {
      state().runPicked(result.getData());
    } else {
      state().save(result.getData());
    }
  }
}
