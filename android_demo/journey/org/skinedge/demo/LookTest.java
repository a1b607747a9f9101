package org.skinedge.demo;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertTrue;

import android.graphics.Bitmap;
import android.graphics.Color;
import android.graphics.Rect;
import android.text.Layout;
import android.view.View;
import android.widget.ImageView;
import android.widget.TextView;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.junit.Test;
import org.robolectric.RuntimeEnvironment;
import org.robolectric.Shadows;

/** What can be asserted of the design. The screenshots are for a person to look at. */
public class LookTest extends Phone {
  private static final String[][] SHAPES = {
    {"small", SMALL},
    {"large", "w411dp-h891dp-port-xhdpi"},
    {"landscape", "w640dp-h360dp-land-xhdpi"},
    {"between-system-bars", "w360dp-h568dp-port-xhdpi"},
  };

  @Test
  public void resultIsOnScreenWithoutScrolling() throws Exception {
    launch(MainActivity.class);
    screenshot("welcome");
    choose(R.id.pick, "melanoma.jpg");
    slideTo(0.8f);
    for (String[] shape : SHAPES) {
      turn(shape[1]);
      screenshot("flagged-" + shape[0]);
      assertWhollyOnScreen(R.id.card);
      assertWhollyOnScreen(R.id.pick);
    }
  }

  @Test
  public void outcomeIsOnScreenAtTheLargestFont() throws Exception {
    RuntimeEnvironment.setFontScale(2);
    launch(MainActivity.class);
    choose(R.id.pick, "naevus.jpg");
    for (String[] shape : SHAPES) {
      turn(shape[1]);
      screenshot("large-font-" + shape[0]);
      assertWhollyOnScreen(R.id.outcome);
      assertWhollyOnScreen(R.id.pick);
    }
  }

  @Test
  public void noTextIsCutOffAtTheLargestFont() throws Exception {
    RuntimeEnvironment.setFontScale(2);
    RuntimeEnvironment.setQualifiers("+night");
    launch(MainActivity.class);
    checkText("welcome");
    choose(R.id.pick, "half.jpg");
    checkText("error");
    assertWhollyOnScreen(R.id.error);
    choose(R.id.pick, "melanoma.jpg");
    checkText("result");
    visit(R.id.model);
    checkText("model");
    visit(R.id.benchmark);
    choose(R.id.open_kit, "small-kit.zip");
    checkText("benchmark");
  }

  @Test
  public void outcomesDifferInWordsColourAndIconByDayAndNight() throws Exception {
    install("guarded");
    launch(MainActivity.class);
    for (String theme : new String[] {"notnight", "night"}) {
      turn("w411dp-h891dp-port-" + theme + "-xhdpi");
      Set<Object> traits = new HashSet<>();
      for (String photo : new String[] {"melanoma.jpg", "naevus.jpg", "black.png"}) {
        choose(R.id.pick, photo);
        Bitmap shot = screenshot(theme + "-" + photo.substring(0, photo.indexOf('.')));
        assertEquals(theme.equals("night"), Color.luminance(shot.getPixel(1, 200)) < 0.1);
        Rect card = new Rect();
        screen.findViewById(R.id.card).getGlobalVisibleRect(card);
        int fill = shot.getPixel(card.left + 4, card.centerY());
        TextView outcome = screen.findViewById(R.id.outcome);
        ImageView icon = screen.findViewById(R.id.outcome_icon);
        assertTrue(contrast(fill, outcome.getCurrentTextColor()) >= 4.5);
        traits.add(fill);
        traits.add(outcome.getText().toString());
        traits.add(Shadows.shadowOf(icon.getDrawable()).getCreatedFromResId());
      }
      assertEquals(9, traits.size());
    }
  }

  @Test
  public void everyControlHasANameAndIsLargeEnoughToTouch() throws Exception {
    RuntimeEnvironment.setQualifiers(SHAPES[1][1]);
    launch(MainActivity.class);
    assertEquals(6, checkControls());
    screenshot("welcome-large");
    visit(R.id.model);
    assertEquals(2, checkControls());
    screenshot("model");
    visit(R.id.benchmark);
    assertEquals(3, checkControls());
    screenshot("benchmark");
  }

  /** Returns how many it has checked. */
  private int checkControls() {
    List<View> controls = shownViews().filter(View::hasOnClickListeners).toList();
    float least = 48 * app().getResources().getDisplayMetrics().density;
    for (View view : controls) {
      CharSequence name = view instanceof TextView text ? text.getText() : view.getContentDescription();
      assertTrue(name.length() > 0 && view.getWidth() >= least && view.getHeight() >= least);
    }
    return controls.size();
  }

  private void checkText(String page) throws Exception {
    screenshot("large-font-night-" + page);
    for (TextView text : shownTexts().toList()) {
      Layout lines = text.getLayout();
      int room = text.getHeight() - text.getCompoundPaddingTop() - text.getCompoundPaddingBottom();
      assertTrue(text.getText() + " fits", lines.getHeight() <= room);
      assertEquals(text.getText() + " is whole", 0, lines.getEllipsisCount(lines.getLineCount() - 1));
    }
  }

  /** As WCAG defines it. */
  private static double contrast(int one, int other) {
    double ratio = (Color.luminance(one) + 0.05) / (Color.luminance(other) + 0.05);
    return Math.max(ratio, 1 / ratio);
  }
}
