<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent><groupId>com.example.weir</groupId><artifactId>peers</artifactId><version>1</version></parent>
  <artifactId>streams</artifactId>

  <dependencies>
    <dependency><groupId>com.example.weir</groupId><artifactId>rows</artifactId><version>1</version></dependency>
    <dependency><groupId>org.apache.kafka</groupId><artifactId>kafka-streams</artifactId><version>${kafka.version}</version></dependency>
  </dependencies>
</project>
