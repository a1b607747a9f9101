<?xml version="1.0" encoding="utf-8"?>
<merge xmlns:android="http://schemas.android.com/apk/res/android">
  <TextView android:id="@+id/error" style="@style/Text.Banner" android:textSize="15sp"
      android:backgroundTint="@color/danger_tint" android:textColor="@color/danger"
      android:drawableStart="@drawable/ic_warning" android:drawableTint="@color/danger" />
  <TextView android:id="@+id/message" style="@style/Text.Banner" android:textSize="15sp"
      android:backgroundTint="@color/tint" android:textColor="@color/on_tint" />
  <TextView android:id="@+id/warning" style="@style/Text.Banner.Caution" />
</merge>
