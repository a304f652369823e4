<?php

declare(strict_types=1);

namespace Larder\Laravel;

use Illuminate\Contracts\Config\Repository as Config;
use Illuminate\Support\Arr;
use Illuminate\Support\Str;

/**
 * This thread's connections. They outlast the cache manager's stores, so that a purge loses no interval.
 *
 * @internal
 */
final class Connections
{
    /** The keys of a store's configuration that are Laravel's. The extension checks the rest. */
    private const LARAVEL_KEYS = ['driver', 'store', 'events'];

    /** @var array<string, Connection> By their configuration. */
    private array $connections = [];

    /** @param array<string, mixed> $store A store's part of config/cache.php. */
    public function get(array $store, Config $config): Connection
    {
        $store['name'] = ($store['name'] ?? null) ?: self::defaultName($config);
        $json = json_encode(Arr::except($store, self::LARAVEL_KEYS), JSON_THROW_ON_ERROR);

        return $this->connections[$json] ??= new Connection(
            $json,
            new Values($config->get('cache.serializable_classes') ?? true),
        );
    }

    /** @return array<Connection> */
    public function all(): array
    {
        return $this->connections;
    }

    /** Two apps, or two environments of one, may have the same name and run as the same user. They must not share. */
    private static function defaultName(Config $config): string
    {
        $name = (string) $config->get('app.name');
        $digest = hash_hmac('sha256', "larder:$name:{$config->get('app.env')}", (string) $config->get('app.key'));

        return ltrim(substr(Str::slug($name), 0, 40) . '-' . substr($digest, 0, 12), '-');
    }
}
