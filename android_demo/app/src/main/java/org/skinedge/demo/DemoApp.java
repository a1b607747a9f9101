package org.skinedge.demo;

import android.app.Application;
import android.content.Context;
import java.io.IOException;
import java.io.InputStream;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.skinedge.Classifier;
import org.skinedge.Source;

/** Holds the model and each screen's state, which therefore outlive a rotation. */
public final class DemoApp extends Application {
  // One worker for all screens, so that nothing runs beside a benchmark.
  final ExecutorService worker = Executors.newSingleThreadExecutor();

  Source bundle =
      new Source() {
        @Override
        protected InputStream open(String name) throws IOException {
          return getAssets().open(name);
        }
      };
  Runnable redraw = () -> {}; // of the screen in front
  ModelState model;
  PhotoState photo;
  BenchmarkState benchmark;
  private Classifier classifier;

  static DemoApp of(Context context) {
    return (DemoApp) context.getApplicationContext();
  }

  @Override
  public void onCreate() {
    super.onCreate();
    model = new ModelState(this);
    photo = new PhotoState(this);
    benchmark = new BenchmarkState(this);
  }

  /** Loads on first use, so call it on the worker. */
  Classifier classifier() throws IOException {
    if (classifier == null) {
      classifier = new Classifier(bundle, 1);
    }
    return classifier;
  }
}
