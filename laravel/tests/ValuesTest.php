<?php

declare(strict_types=1);

namespace Larder\Laravel\Tests;

use ArrayObject;
use DateTimeImmutable;
use stdClass;

final class ValuesTest extends TestCase
{
    public function testEveryValueComesBackAsItWentIn(): void
    {
        $values = [
            0, -1, PHP_INT_MAX, PHP_INT_MIN, 1.0, 0.1 + 0.2, -0.0, INF, NAN, true, false,
            '', '0', '12', "\xff\x00bytes", 'i:1;', "\x00php1:O:8:\"stdClass\":0:{}",
            str_repeat('a', 8191), str_repeat('b', 8192), str_repeat('c', 200_000),
            [], [1, 2], ['a' => ['b' => null], 7 => 1.5], range(1, 5000),
            Currency::Euro, new DateTimeImmutable('2020-01-02 03:04:05.678 Asia/Tokyo'), collect([1, 2]),
        ];
        foreach ($values as $i => $value) {
            $this->cache->put("put$i", $value, 60);
            $this->cache->putMany(["many$i" => $value], 60);
            $this->cache->add("add$i", $value, 60);
            $this->cache->remember("remember$i", 60, fn (): mixed => $value);
            foreach (["put$i", "many$i", "add$i", "remember$i"] as $key) {
                $reads = [
                    $this->cache->get($key),
                    $this->cache->get($key),
                    $this->cache->many([$key])[$key],
                    $this->cache->remember($key, 60, $this->neverCalled()),
                    $this->cache->pull($key),
                ];
                $this->assertSame(array_fill(0, 5, serialize($value)), array_map(serialize(...), $reads), $key);
            }
        }
    }

    public function testChangingAResultDoesNotChangeTheCache(): void
    {
        $shared = 1;
        $this->cache->put('plain', ['list' => [1]], 60);
        $this->cache->put('object', ['item' => new stdClass()], 60);
        $this->cache->put('custom', [[new ArrayObject([1])]], 60);
        $this->cache->put('reference', ['a' => &$shared, 'b' => &$shared], 60);
        for ($round = 0; $round < 3; $round++) {
            $plain = $this->cache->get('plain');
            $object = $this->cache->get('object');
            $custom = $this->cache->get('custom');
            $reference = $this->cache->get('reference');
            $this->assertSame(['list' => [1]], $plain);
            $this->assertEquals(new stdClass(), $object['item']);
            $this->assertCount(1, $custom[0][0]);
            $this->assertSame(1, $reference['b']);
            $plain['list'][] = 2;
            $object['item']->changed = true;
            $custom[0][0]->append(2);
            $reference['a'] = 2;
        }
    }

    public function testAKeptArrayEndsWithItsEntry(): void
    {
        $elsewhere = $this->configure(['lock_wait' => 3]); // The same table, through another connection.
        $endings = [
            [fn () => $elsewhere->put('key', ['new'], 60), ['new']],
            [fn () => $elsewhere->put('key', 'text', 60), 'text'],
            [fn () => $elsewhere->forget('key'), null],
            [fn () => $elsewhere->flush(), null],
            [fn () => $elsewhere->getStore()->touch('key', 0.01), null],
        ];
        foreach ($endings as [$end, $expected]) {
            $this->cache->put('key', ['old'], 60);
            $this->assertSame(['old'], $this->cache->get('key'));
            $this->assertSame(['old'], $this->cache->get('key'));
            $end();
            $this->eventually(fn (): bool => $this->cache->get('key') === $expected);
        }
    }

    public function testKeptArraysTakeBoundedMemory(): void
    {
        $rows = array_map(fn (int $i): array => [$i], range(1, 500)); // Far larger in memory than serialized.
        $before = memory_get_usage();
        for ($i = 0; $i < 300; $i++) {
            $this->cache->put("key$i", $rows, 60);
            $this->assertCount(500, $this->cache->get("key$i"));
        }
        $this->assertLessThan(9 << 20, memory_get_usage() - $before);
    }

    public function testOnlyAllowedClassesAreUnserialized(): void
    {
        config(['cache.serializable_classes' => [ArrayObject::class]]);
        $cache = $this->configure(['lock_wait' => 3]);
        $cache->put('key', [new ArrayObject(), new stdClass()], 60);
        $this->assertSame(['ArrayObject', '__PHP_Incomplete_Class'], array_map(get_class(...), $cache->get('key')));
    }

    public function testAValueOverTheLimitIsRefusedAndTheOldOneGoes(): void
    {
        $cache = $this->configure(['name' => uniqid('small'), 'size' => null, 'rows' => '1000', 'bytes' => 10000]);
        $cache->put('key', str_repeat('x', 10000), 60);
        $this->assertThrows('value too large', fn () => $cache->put('key', str_repeat('x', 10001), 60));
        $this->assertNull($cache->get('key'));
        $this->assertSame(10001, strlen($cache->remember('key', 60, fn (): string => str_repeat('x', 10001))));
    }
}
