<?php

declare(strict_types=1);

namespace Larder\Laravel\Tests;

use RuntimeException;

final class LocksTest extends TestCase
{
    public function testOnlyTheOwnerReleases(): void
    {
        $lock = $this->cache->lock('report', 60);
        $this->assertTrue($lock->get());
        $this->assertFalse($lock->get());
        $this->assertFalse($this->cache->lock('report', 60)->release());
        $this->assertFalse($this->cache->restoreLock('report', 'stranger')->release());
        $this->assertTrue($this->cache->restoreLock('report', $lock->owner())->release());
        $this->assertFalse($lock->release());
        $this->assertTrue($lock->get());
    }

    public function testALockWithNoTtlLastsUntilItIsForced(): void
    {
        $this->assertTrue($this->cache->lock('report')->get());
        $this->cache->put('report', 'a key of the same name', 60);
        $this->cache->flush();
        $this->assertFalse($this->cache->lock('report')->get());
        $this->cache->lock('report')->forceRelease();
        $this->assertTrue($this->cache->lock('report')->get());
    }

    public function testAnExpiredOwnerLeavesTheNextOneAlone(): void
    {
        $first = $this->cache->lock('report', 0.05);
        $second = $this->cache->lock('report', 60);
        $this->assertTrue($first->get());
        $this->assertTrue($second->block(30));
        $this->assertFalse($first->refresh(60));
        $this->assertFalse($first->release());
        $this->assertTrue($second->release());
    }

    public function testRefreshSetsTheEnd(): void
    {
        $lock = $this->cache->lock('report');
        $lock->get();
        $this->assertTrue($lock->refresh());
        $this->assertTrue($lock->refresh(0.01));
        $this->assertTrue($this->cache->lock('report', 60)->block(30));
    }

    public function testBlockRunsItsCallbackReleasesAndTimesOut(): void
    {
        $lock = $this->cache->lock('report', 60);
        $this->assertSame('done', $lock->block(0, fn (): string => 'done'));
        $this->assertThrows('broken', fn () => $lock->block(1, fn () => throw new RuntimeException('broken')));
        $this->assertTrue($lock->get());
        $start = hrtime(true);
        $this->assertThrows('LockTimeoutException', fn () => $this->cache->lock('report')->block(0.12));
        $this->assertGreaterThanOrEqual(0.12e9, hrtime(true) - $start);
    }
}
