<?xml version="1.0" encoding="utf-8"?>
<resources>
  <style name="DayOrNight" parent="android:Theme.Material.Light.NoActionBar">
    <item name="android:windowLightStatusBar">true</item>
  </style>
  <style name="App" parent="DayOrNight">
    <item name="android:windowBackground">@color/page</item>
    <item name="android:statusBarColor">@color/page</item>
    <item name="android:colorAccent">@color/accent</item>
    <item name="android:colorPrimary">@color/brand</item>
  </style>

  <style name="Screen">
    <item name="android:layout_width">match_parent</item>
    <item name="android:layout_height">match_parent</item>
    <item name="android:orientation">vertical</item>
    <item name="android:fitsSystemWindows">true</item>
  </style>
  <style name="Rest">
    <item name="android:layout_width">match_parent</item>
    <item name="android:layout_height">0dp</item>
    <item name="android:layout_weight">1</item>
  </style>
  <style name="Rest.Scroller">
  </style>
  <style name="Row">
    <item name="android:layout_width">match_parent</item>
    <item name="android:layout_height">wrap_content</item>
    <item name="android:gravity">center_vertical</item>
  </style>
  <style name="Column" parent="Row">
    <item name="android:orientation">vertical</item>
  </style>
  <style name="Column.Page">
    <item name="android:paddingHorizontal">16dp</item>
    <item name="android:paddingBottom">12dp</item>
  </style>
  <style name="Column.Grow">
    <item name="android:layout_width">0dp</item>
    <item name="android:layout_weight">1</item>
  </style>
  <style name="Column.Card">
    <item name="android:layout_marginTop">8dp</item>
    <item name="android:background">@drawable/card</item>
    <item name="android:paddingHorizontal">16dp</item>
    <item name="android:paddingVertical">12dp</item>
  </style>
  <style name="Row.Actions">
    <item name="android:paddingHorizontal">12dp</item>
    <item name="android:paddingVertical">8dp</item>
    <item name="android:baselineAligned">false</item>
  </style>

  <style name="Text" parent="Row">
    <item name="android:textColor">@color/text</item>
    <item name="android:textSize">15sp</item>
  </style>
  <style name="Text.Small">
    <item name="android:textColor">@color/muted</item>
    <item name="android:textSize">13sp</item>
  </style>
  <style name="Text.Strong">
    <item name="android:fontFamily">sans-serif-medium</item>
    <item name="android:textSize">16sp</item>
  </style>
  <style name="Text.Strong.Heading">
    <item name="android:accessibilityHeading">true</item>
    <item name="android:paddingBottom">4dp</item>
  </style>
  <style name="Text.Strong.Value">
    <item name="android:layout_width">wrap_content</item>
    <item name="android:layout_marginStart">12dp</item>
    <item name="android:fontFeatureSettings">tnum</item>
  </style>
  <style name="Text.Strong.Title">
    <item name="android:accessibilityHeading">true</item>
    <item name="android:textSize">22sp</item>
  </style>
  <style name="Text.Step">
    <item name="android:drawablePadding">16dp</item>
    <item name="android:paddingVertical">8dp</item>
  </style>
  <style name="Text.Step.Link">
    <item name="android:minHeight">48dp</item>
    <item name="android:background">?android:attr/selectableItemBackground</item>
    <item name="android:drawableEnd">@drawable/ic_forward</item>
  </style>
  <style name="Text.Command">
    <item name="android:layout_marginVertical">8dp</item>
    <item name="android:background">@drawable/card</item>
    <item name="android:backgroundTint">@color/page</item>
    <item name="android:padding">12dp</item>
    <item name="android:fontFamily">monospace</item>
    <item name="android:textSize">13sp</item>
  </style>
  <style name="Text.Banner">
    <item name="android:layout_marginTop">8dp</item>
    <item name="android:background">@drawable/card</item>
    <item name="android:paddingHorizontal">16dp</item>
    <item name="android:paddingVertical">8dp</item>
    <item name="android:drawablePadding">12dp</item>
    <item name="android:textSize">13sp</item>
    <item name="android:visibility">gone</item>
    <item name="android:accessibilityLiveRegion">polite</item>
  </style>
  <style name="Text.Banner.Caution">
    <item name="android:backgroundTint">@color/caution_tint</item>
    <item name="android:textColor">@color/on_caution_tint</item>
    <item name="android:drawableStart">@drawable/ic_warning</item>
    <item name="android:drawableTint">@color/on_caution_tint</item>
  </style>
  <style name="Mark">
    <item name="android:fontFamily">sans-serif-medium</item>
    <item name="android:textColor">@color/danger</item>
    <item name="android:textSize">12sp</item>
  </style>

  <style name="Button" parent="android:Widget.Material.Button.Borderless">
    <item name="android:layout_width">0dp</item>
    <item name="android:layout_height">match_parent</item>
    <item name="android:layout_weight">1</item>
    <item name="android:layout_marginHorizontal">4dp</item>
    <item name="android:background">@drawable/button</item>
    <item name="android:backgroundTint">@color/secondary_button</item>
    <item name="android:paddingHorizontal">8dp</item>
    <item name="android:textColor">@color/on_secondary_button</item>
    <item name="android:textAllCaps">false</item>
    <item name="android:textSize">16sp</item>
  </style>
  <style name="Button.Primary">
    <item name="android:backgroundTint">@color/primary_button</item>
    <item name="android:textColor">@color/on_primary_button</item>
  </style>
  <style name="Button.InCard">
    <item name="android:layout_width">match_parent</item>
    <item name="android:layout_height">wrap_content</item>
    <item name="android:layout_weight">0</item>
    <item name="android:layout_marginTop">12dp</item>
  </style>
  <style name="IconButton">
    <item name="android:layout_width">48dp</item>
    <item name="android:layout_height">48dp</item>
    <item name="android:background">?android:attr/selectableItemBackgroundBorderless</item>
    <item name="android:scaleType">center</item>
  </style>
  <style name="Icon">
    <item name="android:layout_width">32dp</item>
    <item name="android:layout_height">32dp</item>
    <item name="android:layout_marginEnd">12dp</item>
    <item name="android:importantForAccessibility">no</item>
  </style>
</resources>
