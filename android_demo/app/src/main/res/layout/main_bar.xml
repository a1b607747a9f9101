<?xml version="1.0" encoding="utf-8"?>
<LinearLayout xmlns:android="http://schemas.android.com/apk/res/android" style="@style/Row"
    android:minHeight="56dp" android:paddingStart="16dp" android:paddingEnd="4dp">
  <ImageView style="@style/Icon" android:layout_width="40dp" android:layout_height="40dp"
      android:background="@drawable/card" android:backgroundTint="@color/brand"
      android:padding="-12dp" android:src="@drawable/emblem" />
  <!-- The name and the notice do not grow with the font, which leaves the room to the result. -->
  <LinearLayout style="@style/Column.Grow">
    <TextView style="@style/Text.Strong.Title" android:text="@string/app_name"
        android:textSize="20dp" />
    <TextView style="@style/Text.Small" android:text="@string/short_notice"
        android:textSize="13dp" />
  </LinearLayout>
  <ImageButton android:id="@+id/benchmark" style="@style/IconButton"
      android:src="@drawable/ic_timer" android:contentDescription="@string/benchmark"
      android:tooltipText="@string/benchmark" />
  <ImageButton android:id="@+id/model" style="@style/IconButton"
      android:src="@drawable/ic_info" android:contentDescription="@string/about_model"
      android:tooltipText="@string/about_model" />
</LinearLayout>
