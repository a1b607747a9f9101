<?xml version="1.0" encoding="utf-8"?>
<merge xmlns:android="http://schemas.android.com/apk/res/android">
  <ScrollView android:id="@+id/page" style="@style/Rest.Scroller">
    <LinearLayout style="@style/Column.Page">
      <include layout="@layout/banners" />
      <include layout="@layout/result" />
      <include layout="@layout/welcome" />
    </LinearLayout>
  </ScrollView>
  <LinearLayout style="@style/Row.Actions">
    <Button android:id="@+id/take" style="@style/Button" android:text="@string/take" />
    <Button android:id="@+id/pick" style="@style/Button.Primary" android:text="@string/pick" />
  </LinearLayout>
</merge>
