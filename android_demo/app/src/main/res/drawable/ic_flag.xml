<?xml version="1.0" encoding="utf-8"?>
<vector xmlns:android="http://schemas.android.com/apk/res/android"
    android:width="24dp" android:height="24dp" android:viewportWidth="24" android:viewportHeight="24">
  <path android:strokeColor="@color/accent" android:strokeWidth="2" android:strokeLineCap="round"
      android:strokeLineJoin="round" android:fillColor="@color/accent"
      android:pathData="M5,22V3M5,4h15l-3.5,5l3.5,5H5z" />
</vector>
