<?xml version="1.0" encoding="utf-8"?>
<vector xmlns:android="http://schemas.android.com/apk/res/android"
    android:width="24dp" android:height="24dp" android:viewportWidth="24" android:viewportHeight="24">
  <path android:strokeColor="@color/accent" android:strokeWidth="2" android:strokeLineCap="round"
      android:strokeLineJoin="round"
      android:pathData="M12,2.5a9.5,9.5 0,1 0,0.01 0zM7.5,12h9" />
</vector>
