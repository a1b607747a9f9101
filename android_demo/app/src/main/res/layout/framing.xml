<?xml version="1.0" encoding="utf-8"?>
<!-- Outside the scrolling page, so that a drag never has to be told from a scroll. -->
<LinearLayout xmlns:android="http://schemas.android.com/apk/res/android" android:id="@+id/framing"
    style="@style/Column" android:background="@drawable/card" android:backgroundTint="@color/stage"
    android:theme="@android:style/Theme.Material">
  <FrameLayout style="@style/Rest">
    <org.skinedge.demo.FrameView android:id="@+id/photo" android:layout_width="match_parent"
        android:layout_height="match_parent" android:layout_marginTop="8dp"
        android:paddingHorizontal="12dp" android:paddingVertical="4dp"
        android:contentDescription="@string/photo" />
    <ProgressBar android:id="@+id/busy" android:layout_width="48dp" android:layout_height="48dp"
        android:layout_gravity="center" android:indeterminateTint="@android:color/white"
        android:contentDescription="@string/classifying" />
  </FrameLayout>
  <LinearLayout style="@style/Row" android:paddingStart="16dp">
    <TextView style="@style/Text.Small" android:layout_width="wrap_content"
        android:labelFor="@+id/frame_size" android:text="@string/frame"
        android:textColor="@android:color/white" />
    <SeekBar android:id="@id/frame_size" style="@style/Column.Grow" android:layout_height="48dp"
        android:max="100" android:saveEnabled="false" android:thumbTint="@android:color/white"
        android:progressTint="@android:color/white" />
  </LinearLayout>
</LinearLayout>
