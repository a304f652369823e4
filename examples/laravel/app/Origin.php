<?php

declare(strict_types=1);

namespace App;

/** Stands for a slow database and a slow exchange-rate service. Each answer says when it was made. */
final class Origin
{
    private const PRODUCTS = [1 => 'Jam', 2 => 'Honey', 3 => 'Chutney'];

    /** @return array<string, float|string> */
    public function rates(): array
    {
        return self::slowly(['EUR' => random_int(900, 950) / 1000, 'GBP' => random_int(770, 800) / 1000]);
    }

    /** @return array<string, int|string>|null */
    public function product(int $id): ?array
    {
        return isset(self::PRODUCTS[$id]) ? self::slowly(['id' => $id, 'name' => self::PRODUCTS[$id]]) : null;
    }

    /** @return array<string, int|string> */
    public function report(): array
    {
        return self::slowly(['orders' => random_int(100, 200)]);
    }

    /**
     * @param array<string, mixed> $answer
     * @return array<string, mixed>
     */
    private static function slowly(array $answer): array
    {
        usleep(200_000);

        return $answer + ['loaded' => now()->format('H:i:s.v')];
    }
}
