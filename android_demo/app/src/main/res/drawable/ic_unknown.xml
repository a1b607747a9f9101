<?xml version="1.0" encoding="utf-8"?>
<vector xmlns:android="http://schemas.android.com/apk/res/android"
    android:width="24dp" android:height="24dp" android:viewportWidth="24" android:viewportHeight="24">
  <path android:strokeColor="@color/accent" android:strokeWidth="2" android:strokeLineCap="round"
      android:strokeLineJoin="round"
      android:pathData="M12,1.5L22.5,12L12,22.5L1.5,12zM9.6,9.8a2.4,2.4 0,1 1,3.6 2.1c-0.8,0.5 -1.2,0.8 -1.2,1.6M12,16.6v0.01" />
</vector>
