<?xml version='1.0' encoding='ISO-8859-1'?>
<c:calls xmlns:c="urn:example:calls" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance">
  <!-- <call> -->
  <c:call>
    <c:id>0001</c:id>
    <c:customer><![CDATA[A "B" <C>]]></c:customer>
    <c:start>2026-03-01T22:07:01+00:00</c:start>
    <c:seconds>1</c:seconds>
    <c:charge>-0.4899</c:charge>
  </c:call>
  <c:call>
    <c:id>0002</c:id>
    <c:customer><![CDATA[plain]]></c:customer>
    <c:start>2026-03-01T22:14:01+00:00</c:start>
    <c:seconds>4</c:seconds>
    <c:charge>-0.4596</c:charge>
  </c:call>
  <c:call>
    <c:id>0003</c:id>
    <c:customer><![CDATA[Müller & Söhne]]></c:customer>
    <c:start>2026-03-01T22:21:01+00:00</c:start>
    <c:seconds>9</c:seconds>
    <c:charge>-0.4091</c:charge>
  </c:call>
  <c:call>
    <c:id>0004</c:id>
    <c:customer><![CDATA[A "B" <C>]]></c:customer>
    <c:start>2026-03-01T22:28:01+00:00</c:start>
    <c:seconds>16</c:seconds>
    <c:charge>-0.3384</c:charge>
  </c:call>
  <c:call>
    <c:id>0005</c:id>
    <c:customer><![CDATA[plain]]></c:customer>
    <c:start>2026-03-01T22:35:01+00:00</c:start>
    <c:seconds>25</c:seconds>
    <c:charge>-0.2475</c:charge>
  </c:call>
  <c:call>
    <c:id>0006</c:id>
    <c:customer><![CDATA[Müller & Söhne]]></c:customer>
    <c:start>2026-03-01T22:42:01+00:00</c:start>
    <c:seconds>36</c:seconds>
    <c:charge>-0.1364</c:charge>
  </c:call>
  <c:call>
    <c:id>0007</c:id>
    <c:customer><![CDATA[A "B" <C>]]></c:customer>
    <c:start>2026-03-01T22:49:01+00:00</c:start>
    <c:seconds>49</c:seconds>
    <c:charge>-0.0051</c:charge>
  </c:call>
  <c:call>
    <c:id>0008</c:id>
    <c:customer><![CDATA[plain]]></c:customer>
    <c:start>2026-03-01T22:56:01+00:00</c:start>
    <c:seconds>64</c:seconds>
    <c:charge>0.1464</c:charge>
  </c:call>
  <c:call>
    <c:id>0009</c:id>
    <c:customer><![CDATA[Müller & Söhne]]></c:customer>
    <c:start>2026-03-01T23:03:01+00:00</c:start>
    <c:seconds>81</c:seconds>
    <c:charge>0.3181</c:charge>
  </c:call>
  <c:call>
    <c:id>0010</c:id>
    <c:customer><![CDATA[A "B" <C>]]></c:customer>
    <c:start>2026-03-01T23:10:01+00:00</c:start>
    <c:seconds>100</c:seconds>
    <c:charge xsi:nil="true"/>
  </c:call>
  <c:call>
    <c:id>0011</c:id>
    <c:customer><![CDATA[plain]]></c:customer>
    <c:start>2026-03-01T23:17:01+00:00</c:start>
    <c:seconds>121</c:seconds>
    <c:charge>0.7221</c:charge>
  </c:call>
  <c:call>
    <c:id>0012</c:id>
    <c:customer><![CDATA[Müller & Söhne]]></c:customer>
    <c:start>2026-03-01T23:24:01+00:00</c:start>
    <c:seconds>144</c:seconds>
    <c:charge>0.9544</c:charge>
  </c:call>
  <c:call>
    <c:id>0013</c:id>
    <c:customer><![CDATA[A "B" <C>]]></c:customer>
    <c:start>2026-03-01T23:31:01+00:00</c:start>
    <c:seconds>169</c:seconds>
    <c:charge>1.2069</c:charge>
  </c:call>
  <c:call>
    <c:id>0014</c:id>
    <c:customer><![CDATA[plain]]></c:customer>
    <c:start>2026-03-01T23:38:01+00:00</c:start>
    <c:seconds>196</c:seconds>
    <c:charge>1.4796</c:charge>
  </c:call>
  <c:call>
    <c:id>0015</c:id>
    <c:customer><![CDATA[Müller & Söhne]]></c:customer>
    <c:start>2026-03-01T23:45:01+00:00</c:start>
    <c:seconds>225</c:seconds>
    <c:charge>1.7725</c:charge>
  </c:call>
  <c:call>
    <c:id>0016</c:id>
    <c:customer><![CDATA[A "B" <C>]]></c:customer>
    <c:start>2026-03-01T23:52:01+00:00</c:start>
    <c:seconds>256</c:seconds>
    <c:charge>2.0856</c:charge>
  </c:call>
  <c:call>
    <c:id>0017</c:id>
    <c:customer><![CDATA[plain]]></c:customer>
    <c:start>2026-03-01T23:59:01+00:00</c:start>
    <c:seconds>289</c:seconds>
    <c:charge>2.4189</c:charge>
  </c:call>
  <c:call>
    <c:id>0018</c:id>
    <c:customer><![CDATA[Müller & Söhne]]></c:customer>
    <c:start>2026-03-02T00:06:01+00:00</c:start>
    <c:seconds>324</c:seconds>
    <c:charge>2.7724</c:charge>
  </c:call>
  <c:call>
    <c:id>0019</c:id>
    <c:customer><![CDATA[A "B" <C>]]></c:customer>
    <c:start>2026-03-02T00:13:01+00:00</c:start>
    <c:seconds>361</c:seconds>
    <c:charge>3.1461</c:charge>
  </c:call>
  <c:call>
    <c:id>0020</c:id>
    <c:customer><![CDATA[plain]]></c:customer>
    <c:start>2026-03-02T00:20:01+00:00</c:start>
    <c:seconds>400</c:seconds>
    <c:charge xsi:nil="true"/>
  </c:call>
  <c:call>
    <c:id>0021</c:id>
    <c:customer><![CDATA[Müller & Söhne]]></c:customer>
    <c:start>2026-03-02T00:27:01+00:00</c:start>
    <c:seconds>441</c:seconds>
    <c:charge>3.9541</c:charge>
  </c:call>
  <c:call>
    <c:id>0022</c:id>
    <c:customer><![CDATA[A "B" <C>]]></c:customer>
    <c:start>2026-03-02T00:34:01+00:00</c:start>
    <c:seconds>484</c:seconds>
    <c:charge>4.3884</c:charge>
  </c:call>
  <c:call>
    <c:id>0023</c:id>
    <c:customer><![CDATA[plain]]></c:customer>
    <c:start>2026-03-02T00:41:01+00:00</c:start>
    <c:seconds>529</c:seconds>
    <c:charge>4.8429</c:charge>
  </c:call>
  <c:call>
    <c:id>0024</c:id>
    <c:customer><![CDATA[Müller & Söhne]]></c:customer>
    <c:start>2026-03-02T00:48:01+00:00</c:start>
    <c:seconds>576</c:seconds>
    <c:charge>5.3176</c:charge>
  </c:call>
  <c:call>
    <c:id>0025</c:id>
    <c:customer><![CDATA[A "B" <C>]]></c:customer>
    <c:start>2026-03-02T00:55:01+00:00</c:start>
    <c:seconds>625</c:seconds>
    <c:charge>5.8125</c:charge>
  </c:call>
  <c:call>
    <c:id>0026</c:id>
    <c:customer><![CDATA[plain]]></c:customer>
    <c:start>2026-03-02T01:02:01+00:00</c:start>
    <c:seconds>676</c:seconds>
    <c:charge>6.3276</c:charge>
  </c:call>
  <c:call>
    <c:id>0027</c:id>
    <c:customer><![CDATA[Müller & Söhne]]></c:customer>
    <c:start>2026-03-02T01:09:01+00:00</c:start>
    <c:seconds>729</c:seconds>
    <c:charge>6.8629</c:charge>
  </c:call>
  <c:call>
    <c:id>0028</c:id>
    <c:customer><![CDATA[A "B" <C>]]></c:customer>
    <c:start>2026-03-02T01:16:01+00:00</c:start>
    <c:seconds>784</c:seconds>
    <c:charge>7.4184</c:charge>
  </c:call>
  <c:call>
    <c:id>0029</c:id>
    <c:customer><![CDATA[plain]]></c:customer>
    <c:start>2026-03-02T01:23:01+00:00</c:start>
    <c:seconds>841</c:seconds>
    <c:charge>7.9941</c:charge>
  </c:call>
  <c:call>
    <c:id>0030</c:id>
    <c:customer><![CDATA[Müller & Söhne]]></c:customer>
    <c:start>2026-03-02T01:30:01+00:00</c:start>
    <c:seconds>900</c:seconds>
    <c:charge xsi:nil="true"/>
  </c:call>
</c:calls>
