<?xml version="1.0" encoding="utf-8"?>
<vector xmlns:android="http://schemas.android.com/apk/res/android"
    android:width="24dp" android:height="24dp" android:viewportWidth="24" android:viewportHeight="24">
  <path android:strokeColor="@color/accent" android:strokeWidth="2" android:strokeLineCap="round"
      android:strokeLineJoin="round"
      android:pathData="M3,7.5h4l2,-3h6l2,3h4v12H3zM12,9.8a3.4,3.4 0,1 0,0.01 0z" />
</vector>
