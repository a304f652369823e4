<?php

declare(strict_types=1);

namespace Larder\Laravel\Tests;

use Closure;
use RuntimeException;

final class LoadsTest extends TestCase
{
    public function testRememberLoadsOnce(): void
    {
        $this->assertSame([false, false], $this->cache->rememberWithWarmth('key', 60, fn (): bool => false));
        $this->assertSame([false, true], $this->cache->rememberWithWarmth('key', 60, $this->neverCalled()));
        $this->assertSame(1, $this->cache->rememberForever('forever', fn (): int => 1));
        $this->assertSame(1, $this->cache->sear('forever', $this->neverCalled()));
    }

    public function testTheValueMayPickItsTtl(): void
    {
        $ttl = fn (int $value): int => $value;
        $this->assertSame(0, $this->cache->remember('key', $ttl, fn (): int => 0));
        $this->assertFalse($this->cache->has('key'));
        $this->assertSame(60, $this->cache->remember('key', $ttl, fn (): int => 60));
        $this->assertTrue($this->cache->has('key'));
    }

    public function testNullIsAMiss(): void
    {
        $this->assertNull($this->cache->remember('key', 60, fn () => null));
        $this->assertSame(1, $this->cache->remember('key', 60, fn (): int => 1));
        $this->cache->put('key', null, 60);
        $this->assertSame(2, $this->cache->remember('key', 60, fn (): int => 2));
        $this->assertSame(2, $this->cache->get('key'));
    }

    public function testAFailedLoadThrowsItsOwnExceptionAndFreesTheKey(): void
    {
        $this->assertThrows('RuntimeException: down', fn () => $this->cache->remember('key', 60, self::failing()));
        $this->assertThrows('Closure', fn () => $this->cache->remember('key', 60, fn (): Closure => fn () => 1));
        $this->assertSame(1, $this->cache->remember('key', 60, fn (): int => 1));
        $this->assertSame(1, $this->cache->get('key'));
    }

    public function testAWriteDuringALoadKeepsItsResultOut(): void
    {
        $tagged = $this->cache->tags('tag');
        $writes = [
            [fn () => $tagged->forget('key'), null],
            [fn () => $tagged->flush(), null],
            [fn () => $this->cache->flush(), null],
            [fn () => $tagged->put('key', 'newer', 60), 'newer'],
        ];
        foreach ($writes as [$write, $expected]) {
            $this->assertSame('old', $tagged->remember('key', 60, fn (): string => tap('old', $write)));
            $this->assertSame($expected, $tagged->get('key'));
        }
    }

    public function testLoadersMayLoadAnyKeyTheirOwnIncluded(): void
    {
        $inner = fn (): string => $this->cache->remember('outer', 60, fn (): string => 'innermost');
        $outer = fn (): string => 'outer ' . $this->cache->remember('inner', 60, $inner);
        $this->assertSame('outer innermost', $this->cache->remember('outer', 60, $outer));
        $this->assertSame(
            ['outer' => 'outer innermost', 'inner' => 'innermost'],
            $this->cache->many(['outer', 'inner']),
        );
    }

    public function testAReaderRefreshesEarlyAndSurvivesAFailure(): void
    {
        $this->cache->remember('key', 4, fn (): string => tap('old', fn () => usleep(700_000)));
        $this->eventually(function (): bool {
            $this->assertSame('old', $this->cache->remember('key', 60, self::failing()));

            return $this->reported !== [];
        });
        $this->assertSame(['down'], $this->reported);
        $this->eventually(function (): bool {
            $this->assertTrue($this->cache->has('key'), 'The value expired before a reader refreshed it.');

            return $this->cache->remember('key', 60, fn (): string => 'new') === 'new';
        });
    }

    public function testFlexibleServesAStaleValueAndBacksOffWhileItsLoaderFails(): void
    {
        $this->assertSame('old', $this->cache->flexible('key', [0, 60], fn (): string => 'old'));
        $this->eventually(function (): bool {
            $this->assertSame('old', $this->cache->flexible('key', [0, 60], self::failing()));

            return $this->reported !== [];
        });
        for ($i = 0; $i < 500; $i++) {
            $this->assertSame('old', $this->cache->flexible('key', [0, 60], self::failing()));
        }
        $this->assertLessThan(50, count($this->reported));
        $this->eventually(fn (): bool => $this->cache->flexible('key', [30, 60], fn (): string => 'new') === 'new');
        $this->assertSame('new', $this->cache->flexible('key', [30, 60], $this->neverCalled()));
        $this->assertSame(['down'], array_unique($this->reported));
    }

    public function testAnIntervalLoadsWhenItIsMissingOrDue(): void
    {
        $runs = 0;
        $this->cache->interval('runs', function () use (&$runs): array {
            return [++$runs];
        }, seconds: 3600);
        $this->assertSame(0, $runs);
        $this->assertSame([1], $this->cache->get('runs'));
        $this->cache->refreshIntervalCaches();
        $this->assertSame([1], $this->cache->get('runs'));
        $this->cache->flush();
        $this->assertSame(['runs' => [2]], $this->configure([])->many(['runs']));
    }

    public function testAnIntervalMayReadItsLastValueAndReturnNull(): void
    {
        $runs = 0;
        $this->cache->interval('sum', fn (): int => $this->cache->get('sum', 0) + 1, seconds: 0.2);
        $this->cache->interval('nothing', function () use (&$runs): void {
            $runs++;
        }, seconds: 3600);
        $this->eventually(function (): bool {
            $this->cache->refreshIntervalCaches();

            return $this->cache->get('sum') >= 2;
        });
        $this->assertNull($this->cache->get('nothing'));
        $this->assertSame(1, $runs);
    }

    public function testAFailingIntervalKeepsItsLastValue(): void
    {
        $this->cache->interval('key', fn (): string => 'good', seconds: 0.25);
        $this->assertSame('good', $this->cache->get('key'));
        $this->cache->interval('key', self::failing(), seconds: 0.25);
        $pastItsTtl = microtime(true) + 1.2;
        $this->eventually(function () use ($pastItsTtl): bool {
            $this->cache->refreshIntervalCaches();

            return microtime(true) > $pastItsTtl;
        });
        $this->assertSame('good', $this->cache->get('key'));
        $this->assertSame(['down'], array_unique($this->reported));
        $this->assertLessThan(20, count($this->reported));
        $this->cache->forget('key');
        $this->assertThrows('RuntimeException: down', fn () => $this->cache->get('key'));
    }

    public function testAnIntervalThatNobodyRunsIsNotServedForEver(): void
    {
        $runs = 0;
        $this->cache->interval('runs', function () use (&$runs): int {
            return ++$runs;
        }, seconds: 0.01);
        $this->eventually(fn (): bool => $this->cache->get('runs') === 2);
        $this->assertThrows('1 ms or more', fn () => $this->cache->interval('key', fn () => 1, seconds: 0));
    }

    private static function failing(): Closure
    {
        return static fn () => throw new RuntimeException('down');
    }
}
