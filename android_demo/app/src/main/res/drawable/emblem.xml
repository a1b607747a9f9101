<?xml version="1.0" encoding="utf-8"?>
<vector xmlns:android="http://schemas.android.com/apk/res/android"
    android:width="108dp" android:height="108dp" android:viewportWidth="108" android:viewportHeight="108">
  <path android:strokeColor="#FFFFFF" android:strokeWidth="4" android:strokeLineCap="round"
      android:strokeLineJoin="round"
      android:pathData="M34,45V34h11M63,34h11v11M74,63v11H63M45,74H34V63" />
  <path android:fillColor="#FFD9B8"
      android:pathData="M53,44c4,-1 6,2 8,4s4,5 2,9s-4,7 -9,7s-9,-3 -10,-8s1,-6 3,-8s3,-3 6,-4z" />
</vector>
