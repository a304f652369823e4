<?php

declare(strict_types=1);

namespace Larder\Laravel;

use Larder\Extension\Cache;
use RuntimeException;

/**
 * What one PHP thread knows about one configured cache. Every Store with that configuration shares it.
 *
 * @internal
 */
final class Connection
{
    /** The version of the extension's interface that this package calls. */
    private const EXTENSION_VERSION = '1';

    public readonly Loads $loads;
    public readonly Intervals $intervals;
    public readonly Refreshes $refreshes;

    private ?Cache $cache = null;

    /** @param string $config The JSON object for Cache::open(). */
    public function __construct(private readonly string $config, public readonly Values $values)
    {
        $this->loads = new Loads($values);
        $this->intervals = new Intervals($this);
        $this->refreshes = new Refreshes();
    }

    /** Opens the cache at its first use, so that an app can boot on a PHP that lacks the extension. */
    public function cache(): Cache
    {
        return $this->cache ??= $this->open();
    }

    private function open(): Cache
    {
        $version = phpversion('larder');
        if ($version === false) {
            throw new RuntimeException(
                'The larder cache driver needs the larder extension, which this PHP lacks. Use a FrankenPHP that'
                . ' was built with it: run `frankenphp php-cli artisan ...` in place of `php artisan ...`.'
            );
        }
        if ($version !== self::EXTENSION_VERSION) {
            throw new RuntimeException(
                "The larder extension has version $version, and the larder/laravel package needs version "
                . self::EXTENSION_VERSION . '. Take both from the same release of Larder.'
            );
        }

        return Cache::open($this->config);
    }
}
