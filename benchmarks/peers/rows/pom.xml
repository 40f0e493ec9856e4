<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent><groupId>com.example.weir</groupId><artifactId>peers</artifactId><version>1</version></parent>
  <artifactId>rows</artifactId>
</project>
