<?xml version="1.0" encoding="utf-8"?>
<LinearLayout xmlns:android="http://schemas.android.com/apk/res/android" style="@style/Row"
    android:paddingVertical="6dp" android:baselineAligned="false"
    android:screenReaderFocusable="true">
  <LinearLayout style="@style/Column.Grow">
    <TextView android:id="@+id/name" style="@style/Text" />
    <TextView android:id="@+id/detail" style="@style/Text.Small" android:visibility="gone" />
  </LinearLayout>
  <TextView android:id="@+id/value" style="@style/Text.Strong.Value" />
</LinearLayout>
