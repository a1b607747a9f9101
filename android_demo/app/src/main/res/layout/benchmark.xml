<?xml version="1.0" encoding="utf-8"?>
<LinearLayout xmlns:android="http://schemas.android.com/apk/res/android" style="@style/Screen">
  <include layout="@layout/page_bar" />
  <ScrollView android:id="@+id/page" style="@style/Rest.Scroller">
    <LinearLayout style="@style/Column.Page">
      <include layout="@layout/banners" />
      <LinearLayout android:id="@+id/running" style="@style/Column.Card">
        <TextView android:id="@+id/progress" style="@style/Text.Strong.Heading" />
        <ProgressBar android:id="@+id/progress_bar" style="?android:attr/progressBarStyleHorizontal"
            android:layout_width="match_parent" android:layout_height="wrap_content" />
        <TextView style="@style/Text.Small" android:text="@string/keep_in_front" />
        <Button android:id="@+id/cancel" style="@style/Button.InCard"
            android:text="@string/cancel" />
      </LinearLayout>
      <LinearLayout android:id="@+id/last_result" style="@style/Column.Card">
        <TextView style="@style/Text.Strong.Heading" android:text="@string/last_result" />
        <LinearLayout android:id="@+id/timings" style="@style/Column" />
      </LinearLayout>
      <LinearLayout style="@style/Column.Card">
        <TextView style="@style/Text.Strong.Heading" android:text="@string/benchmark_purpose" />
        <TextView style="@style/Text" android:text="@string/benchmark_kit" />
        <TextView style="@style/Text.Command" android:text="@string/export_command" />
        <TextView style="@style/Text" android:text="@string/benchmark_import" />
        <TextView style="@style/Text.Command" android:text="@string/import_command" />
      </LinearLayout>
    </LinearLayout>
  </ScrollView>
  <LinearLayout style="@style/Row.Actions">
    <Button android:id="@+id/save" style="@style/Button" android:text="@string/save" />
    <Button android:id="@+id/open_kit" style="@style/Button.Primary"
        android:text="@string/open_kit" />
  </LinearLayout>
</LinearLayout>
