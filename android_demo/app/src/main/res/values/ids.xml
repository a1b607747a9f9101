<?xml version="1.0" encoding="utf-8"?>
<resources>
  <!-- Actions that the photo offers to a screen reader. -->
  <item type="id" name="move_left" />
  <item type="id" name="move_right" />
  <item type="id" name="move_up" />
  <item type="id" name="move_down" />
</resources>
