<?xml version="1.0" encoding="UTF-8"?>
<phpunit bootstrap="tests/bootstrap.php" cacheResult="false" failOnRisky="true" failOnWarning="true"
         convertDeprecationsToExceptions="true">
    <testsuites>
        <testsuite name="larder">
            <directory>tests</directory>
        </testsuite>
    </testsuites>
</phpunit>
