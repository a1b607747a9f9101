<?xml version="1.0" encoding="utf-8"?>
<LinearLayout xmlns:android="http://schemas.android.com/apk/res/android" style="@style/Screen">
  <include layout="@layout/main_bar" />
  <include layout="@layout/framing" android:layout_width="match_parent" android:layout_height="0dp"
      android:layout_weight="0.8" android:layout_marginHorizontal="16dp"
      android:layout_marginBottom="2dp" />
  <include layout="@layout/main_page" />
</LinearLayout>
