package org.skinedge.demo;

import android.app.Activity;
import android.content.ActivityNotFoundException;
import android.content.Intent;
import android.text.SpannableStringBuilder;
import android.text.TextUtils;
import android.text.style.TextAppearanceSpan;
import android.view.View;
import android.view.ViewGroup;
import android.widget.TextView;

/** An activity that draws a {@link ScreenState} and asks other apps for files. */
abstract class Screen extends Activity {
  private final Runnable redraw =
      () -> {
        setText(R.id.error, state().failed ? state().message : "");
        setText(R.id.message, state().failed ? "" : state().message);
        draw();
      };

  abstract ScreenState state();

  abstract void draw();

  @Override
  protected void onResume() {
    super.onResume();
    app().redraw = redraw;
    redraw.run();
  }

  @Override
  protected void onStop() {
    if (app().redraw == redraw) { // a newer screen resumes before the older one stops
      app().redraw = () -> {};
    }
    super.onStop();
  }

  final DemoApp app() {
    return DemoApp.of(this);
  }

  /** For a page that is opened from the first screen. */
  final void setPage(int layout) {
    setContentView(layout);
    setText(R.id.title, getTitle());
    onClick(R.id.back, () -> finish()); // ProGuard cannot rewrite a reference into Android
  }

  final void ask(Intent intent, int request) {
    try {
      startActivityForResult(intent, request);
    } catch (ActivityNotFoundException error) {
      state().say(R.string.no_app);
    }
  }

  static Intent document(String action, String type) {
    return new Intent(action).addCategory(Intent.CATEGORY_OPENABLE).setType(type);
  }

  static boolean choseFile(int outcome, Intent result) {
    return outcome == RESULT_OK && result != null && result.getData() != null;
  }

  final void onClick(int button, Runnable action) {
    findViewById(button).setOnClickListener(view -> action.run());
  }

  final void show(int id, boolean shown) {
    findViewById(id).setVisibility(shown ? View.VISIBLE : View.GONE);
  }

  final void setText(int id, CharSequence text) {
    setText(findViewById(id), text);
  }

  /** Hides an empty view. Setting the same text again would make a screen reader repeat it. */
  static void setText(TextView view, CharSequence text) {
    if (!TextUtils.equals(view.getText(), text)) {
      view.setText(text);
    }
    view.setVisibility(text.length() == 0 ? View.GONE : View.VISIBLE);
  }

  /** Reuses the list's rows, so that a redraw moves neither the scroll position nor the focus. */
  final View row(int list, int index, int layout) {
    ViewGroup rows = findViewById(list);
    if (index == rows.getChildCount()) {
      getLayoutInflater().inflate(layout, rows);
    }
    return rows.getChildAt(index);
  }

  /** A row of a name and a figure. */
  final View setFact(int list, int index, int name, String value) {
    View row = row(list, index, R.layout.fact);
    setText(row.findViewById(R.id.name), getString(name));
    setText(row.findViewById(R.id.value), value);
    return row;
  }

  /** A row of a class and its bar, marked if the class counts towards the flag. */
  final View setClassBar(int list, int index, String name, Boolean malignant, double share) {
    View row = row(list, index, R.layout.class_bar);
    boolean benign = Boolean.FALSE.equals(malignant);
    int mark = malignant == null ? R.string.maybe_malignant : R.string.malignant;
    setText(row.findViewById(R.id.name), benign ? name : marked(name, getString(mark)));
    setText(row.findViewById(R.id.value), percent(share));
    Bar bar = row.findViewById(R.id.bar);
    bar.show(share, Double.NaN, getColor(benign ? R.color.accent : R.color.danger));
    return row;
  }

  /** One text, so that the mark wraps with the name when the font is large. */
  private CharSequence marked(String name, String mark) {
    Object look = new TextAppearanceSpan(this, R.style.Mark);
    return new SpannableStringBuilder(name + "  ").append(mark, look, 0);
  }

  final String percent(double share) {
    return getString(R.string.percent, 100 * share);
  }
}
