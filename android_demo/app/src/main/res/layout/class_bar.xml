<?xml version="1.0" encoding="utf-8"?>
<LinearLayout xmlns:android="http://schemas.android.com/apk/res/android" style="@style/Column"
    android:paddingVertical="4dp" android:screenReaderFocusable="true">
  <LinearLayout style="@style/Row">
    <TextView android:id="@+id/name" style="@style/Text" android:layout_width="0dp"
        android:layout_weight="1" />
    <TextView android:id="@+id/value" style="@style/Text.Strong.Value" />
  </LinearLayout>
  <org.skinedge.demo.Bar android:id="@+id/bar" style="@style/Row" android:layout_height="14dp" />
  <TextView android:id="@+id/detail" style="@style/Text.Small" android:visibility="gone" />
</LinearLayout>
