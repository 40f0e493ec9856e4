<readings>
  <reading meter="007" kwh="12.4"/>
  <reading meter="008" kwh="none"/>
</readings>
