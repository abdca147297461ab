<?xml version="1.0" encoding="UTF-8"?>
<!-- Keeps Neo4j's debug.log within 15 MB. -->
<Configuration status="ERROR" packages="org.neo4j.logging.log4j">
  <Appenders>
    <RollingRandomAccessFile name="DebugLog" fileName="${config:server.directories.logs}/debug.log"
                             filePattern="$${config:server.directories.logs}/debug.log.%i">
      <PatternLayout pattern="%d{ISO8601}{UTC}Z %-5p [%c{1.}] %m%n"/>
      <SizeBasedTriggeringPolicy size="5 MB"/>
      <DefaultRolloverStrategy fileIndex="min" max="2"/>
    </RollingRandomAccessFile>
  </Appenders>
  <Loggers>
    <Root level="INFO">
      <AppenderRef ref="DebugLog"/>
    </Root>
  </Loggers>
</Configuration>
