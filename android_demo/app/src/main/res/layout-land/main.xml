<?xml version="1.0" encoding="utf-8"?>
<LinearLayout xmlns:android="http://schemas.android.com/apk/res/android" style="@style/Screen"
    android:orientation="horizontal" android:baselineAligned="false">
  <include layout="@layout/framing" android:layout_width="0dp" android:layout_height="match_parent"
      android:layout_weight="0.8" android:layout_marginStart="16dp"
      android:layout_marginVertical="8dp" />
  <LinearLayout style="@style/Column.Grow" android:layout_height="match_parent">
    <include layout="@layout/main_bar" />
    <include layout="@layout/main_page" />
  </LinearLayout>
</LinearLayout>
