<?xml version="1.0" encoding="utf-8"?>
<vector xmlns:android="http://schemas.android.com/apk/res/android"
    android:width="24dp" android:height="24dp" android:viewportWidth="24" android:viewportHeight="24">
  <path android:strokeColor="@color/accent" android:strokeWidth="2" android:strokeLineCap="round"
      android:strokeLineJoin="round"
      android:pathData="M3,8V3h5M16,3h5v5M21,16v5h-5M8,21H3v-5M12,8.8a3.2,3.2 0,1 0,0.01 0z" />
</vector>
