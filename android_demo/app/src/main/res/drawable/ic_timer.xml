<?xml version="1.0" encoding="utf-8"?>
<vector xmlns:android="http://schemas.android.com/apk/res/android"
    android:width="24dp" android:height="24dp" android:viewportWidth="24" android:viewportHeight="24">
  <path android:strokeColor="@color/accent" android:strokeWidth="2" android:strokeLineCap="round"
      android:strokeLineJoin="round"
      android:pathData="M12,5.5a8,8 0,1 0,0.01 0zM12,13.5l3,-3M9.5,2h5" />
</vector>
