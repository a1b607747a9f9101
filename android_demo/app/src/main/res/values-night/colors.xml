<?xml version="1.0" encoding="utf-8"?>
<resources>
  <color name="page">#0F1516</color>
  <color name="card">#1B2426</color>
  <color name="text">#E6EEED</color>
  <color name="muted">#A3B3B2</color>
  <color name="disabled">#222B2D</color>
  <color name="accent">#6FD6C8</color>
  <color name="on_accent">#00332E</color>
  <color name="tint">#20403C</color>
  <color name="on_tint">#BFF0E9</color>
  <color name="danger">#FF9C92</color>
  <color name="danger_tint">#4A1D1A</color>
  <color name="caution_tint">#352C14</color>
  <color name="on_caution_tint">#F1DB9E</color>
  <color name="flagged">#A82620</color>
  <color name="calm">#24374F</color>
  <color name="on_calm">#DCE9FA</color>
  <color name="doubt">#F2BD38</color>
</resources>
