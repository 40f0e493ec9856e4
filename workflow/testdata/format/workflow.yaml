name: meters
collect: {from: readings.xml, format: meter_xml, fields: {kwh: decimal}}
steps:
  - map: {charge: kwh * 0.25}
forward: {to: out, columns: [meter, charge]}
