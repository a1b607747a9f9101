<?xml version="1.0" encoding="utf-8"?>
<LinearLayout xmlns:android="http://schemas.android.com/apk/res/android" style="@style/Row"
    android:minHeight="56dp" android:paddingHorizontal="4dp">
  <ImageButton android:id="@+id/back" style="@style/IconButton" android:src="@drawable/ic_back"
      android:contentDescription="@string/back" />
  <TextView android:id="@+id/title" style="@style/Text.Strong.Title" android:textSize="20sp"
      android:layout_marginStart="8dp" />
</LinearLayout>
