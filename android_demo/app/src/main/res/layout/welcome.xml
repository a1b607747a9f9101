<?xml version="1.0" encoding="utf-8"?>
<LinearLayout xmlns:android="http://schemas.android.com/apk/res/android" android:id="@+id/welcome"
    style="@style/Column">
  <LinearLayout style="@style/Column.Card" android:backgroundTint="@color/brand"
      android:paddingVertical="20dp">
    <TextView style="@style/Text.Strong.Title" android:text="@string/welcome"
        android:textColor="@android:color/white" />
    <TextView style="@style/Text" android:layout_marginTop="6dp" android:text="@string/notice"
        android:textColor="@android:color/white" />
  </LinearLayout>
  <LinearLayout style="@style/Column.Card" android:paddingVertical="6dp">
    <TextView style="@style/Text.Step" android:drawableStart="@drawable/ic_camera"
        android:text="@string/step_photo" />
    <TextView style="@style/Text.Step" android:drawableStart="@drawable/ic_frame"
        android:text="@string/step_frame" />
    <TextView style="@style/Text.Step" android:drawableStart="@drawable/ic_bars"
        android:text="@string/step_result" />
  </LinearLayout>
  <LinearLayout style="@style/Column.Card" android:paddingVertical="6dp">
    <TextView android:id="@+id/model_link" style="@style/Text.Step.Link"
        android:drawableStart="@drawable/ic_info" android:text="@string/model_link" />
    <TextView android:id="@+id/benchmark_link" style="@style/Text.Step.Link"
        android:drawableStart="@drawable/ic_timer" android:text="@string/benchmark_link" />
  </LinearLayout>
  <TextView style="@style/Text.Small" android:padding="12dp" android:gravity="center"
      android:text="@string/privacy" />
</LinearLayout>
