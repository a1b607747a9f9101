<?xml version="1.0" encoding="utf-8"?>
<resources>
  <color name="page">#F3F6F6</color>
  <color name="card">#FFFFFF</color>
  <color name="text">#14201F</color>
  <color name="muted">#526160</color>
  <color name="disabled">#E0E6E6</color>
  <color name="accent">#00695F</color>
  <color name="on_accent">#FFFFFF</color>
  <color name="tint">#D3EAE6</color>
  <color name="on_tint">#00453E</color>
  <color name="danger">#B3261E</color>
  <color name="danger_tint">#FCE4E1</color>
  <color name="caution_tint">#FBF0D5</color>
  <color name="on_caution_tint">#564000</color>
  <color name="flagged">#B3261E</color>
  <color name="on_flagged">#FFFFFF</color>
  <color name="calm">#DCE7F5</color>
  <color name="on_calm">#16324F</color>
  <color name="doubt">#FFC93D</color>
  <color name="on_doubt">#2E2200</color>
  <color name="brand">#00695F</color>
  <color name="stage">#131B1C</color>
</resources>
