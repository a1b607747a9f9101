<?xml version="1.0" encoding="utf-8"?>
<vector xmlns:android="http://schemas.android.com/apk/res/android"
    android:width="24dp" android:height="24dp" android:viewportWidth="24" android:viewportHeight="24">
  <path android:strokeColor="@color/accent" android:strokeWidth="2" android:strokeLineCap="round"
      android:strokeLineJoin="round"
      android:pathData="M5,11h14v10H5zM8,11V7a4,4 0,0 1,8 0v4" />
</vector>
