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
    <TextView style="@style/Text.Step" android:drawableStart="@drawable/ic_info"
        android:text="@string/hint_model" />
    <TextView style="@style/Text.Step" android:drawableStart="@drawable/ic_timer"
        android:text="@string/hint_benchmark" />
    <TextView style="@style/Text.Step" android:drawableStart="@drawable/ic_lock"
        android:text="@string/privacy" />
  </LinearLayout>
</LinearLayout>
