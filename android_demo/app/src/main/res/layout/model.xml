<?xml version="1.0" encoding="utf-8"?>
<LinearLayout xmlns:android="http://schemas.android.com/apk/res/android" style="@style/Screen">
  <include layout="@layout/page_bar" />
  <ScrollView android:id="@+id/page" style="@style/Rest.Scroller">
    <LinearLayout style="@style/Column.Page">
      <include layout="@layout/banners" />
      <LinearLayout android:id="@+id/about" style="@style/Column">
        <LinearLayout style="@style/Column.Card">
          <TextView style="@style/Text.Strong.Heading" android:text="@string/self_check" />
          <LinearLayout style="@style/Row">
            <ImageView android:id="@+id/self_check_icon" style="@style/Icon" />
            <TextView android:id="@+id/self_check" style="@style/Text"
                android:accessibilityLiveRegion="polite" />
          </LinearLayout>
          <Button android:id="@+id/check_again" style="@style/Button.InCard"
              android:text="@string/check_again" />
        </LinearLayout>
        <LinearLayout style="@style/Column.Card">
          <TextView style="@style/Text.Strong.Heading" android:text="@string/measured_scores" />
          <TextView android:id="@+id/scores_source" style="@style/Text.Small" />
          <LinearLayout android:id="@+id/figures" style="@style/Column" />
        </LinearLayout>
        <LinearLayout android:id="@+id/by_class" style="@style/Column.Card">
          <TextView style="@style/Text.Strong.Heading" android:text="@string/class_sensitivity" />
          <LinearLayout android:id="@+id/scores" style="@style/Column" />
        </LinearLayout>
        <LinearLayout style="@style/Column.Card">
          <TextView style="@style/Text.Strong.Heading" android:text="@string/in_this_app" />
          <LinearLayout android:id="@+id/facts" style="@style/Column" />
        </LinearLayout>
      </LinearLayout>
      <TextView style="@style/Text.Small" android:padding="16dp" android:text="@string/notice" />
    </LinearLayout>
  </ScrollView>
</LinearLayout>
